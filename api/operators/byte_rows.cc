#include "weir/internal/byte_rows.h"

#include <algorithm>

#include "weir/internal/building.h"
#include "weir/internal/joins.h"
#include "weir/internal/shuffle_operators.h"
#include "weir/task_error.h"

namespace weir::internal {
namespace {

class ByteRowWriter final : public Consumer<ByteRow> {
 public:
  explicit ByteRowWriter(const Wiring& wiring) : buckets_(wiring) {}

  void operator()(const ByteRow& row) override {
    buckets_.AppendKeyed(row.key, row.side, row.time, row.bytes);
  }

 private:
  BucketWriter buckets_;
};

}  // namespace

NodeId AddByteShuffle(Graph& graph, const char* verb, std::initializer_list<NodeId> parents) {
  const NodeId writer = AddNode(
      graph, *parents.begin(),
      WithOperator<ByteRowWriter, std::string_view>({.kind = ShuffleWriteNode(), .verb = verb}));
  for (const NodeId parent : std::span(parents).subspan(1)) AddParent(graph, writer, parent);
  return writer;
}

std::vector<ByteRow> ByteBatch::Rows() const {
  std::vector<ByteRow> rows;
  for (const std::string_view bucket : buckets) {
    ByteReader in(bucket);
    while (!in.empty()) {
      rows.push_back({in.Sized(), Codec<Side>::Decode(in), in.Zigzag(), in.Sized()});
      if (rows.back().side > Side::kRight) in.Fail();
    }
    if (!in.ok()) throw TaskError("shuffle data is malformed");
  }
  return rows;
}

NodeId AddJoin(Graph& graph, const JoinPlan& plan, NodeId left, NodeId right, Node join) {
  for (const NodeId side : {left, right}) {
    if (plan.needs_event_time) RequireEventTime(plan.verb, graph.nodes[side]);
  }
  join.verb = plan.verb;
  join.timed = graph.nodes[left].timed && graph.nodes[right].timed;
  join.limits = plan.limits;
  join.rests = !plan.has_time_to_live;
  if (join.timed) join.time_use = plan.time_use;
  return AddNode(graph, AddByteShuffle(graph, plan.verb, {left, right}), std::move(join));
}

}  // namespace weir::internal
