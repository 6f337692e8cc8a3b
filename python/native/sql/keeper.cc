#include "python/native/sql/keeper.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "python/native/event_time.h"
#include "weir/internal/ranking.h"

namespace weir::python {
namespace {

class FeedPacker final : public internal::Consumer<Rows> {
 public:
  FeedPacker(const internal::Wiring& wiring, const Feed& feed, const Packing& packing)
      : task_(wiring.task),
        node_(wiring.node),
        out_(wiring.children),
        feed_(feed),
        packing_(packing) {}

  void operator()(const Rows& rows) override {
    ForEachRow(task_, node_, rows, {rows.type, *rows.array}, [this](const Row& row) {
      key_.clear();
      if (!PackKey(row, feed_.key, packing_.side, key_) && packing_.drops_null_keys) return;
      const int64_t time = feed_.time ? EventTimeOf(row, *feed_.time) : 0;
      bytes_.clear();
      if (!packing_.prefix || packing_.prefix(row, task_.record(), bytes_)) {
        feed_.row.Pack(row, bytes_);
      }
      out_.Emit({key_, packing_.side, time, bytes_});
    });
  }

 private:
  internal::TaskServices& task_;
  internal::NodeId node_;
  internal::Downstream<internal::ByteRow> out_;
  const Feed& feed_;
  const Packing& packing_;
  std::string key_;
  std::string bytes_;
};

class KeeperOperator final : public internal::Consumer<std::string_view> {
 public:
  KeeperOperator(const internal::Wiring& wiring, const KeeperLogic& logic, Clock clock,
                 const columns::Type& type)
      : logic_(logic),
        batch_{wiring.task, wiring.event_times(), wiring.lag.late_rows},
        out_(wiring, type) {
    if (clock != Clock::kBatchTime) return;
    batch_.times.last_watermark = batch_.times.since - wiring.lag.ms;
    batch_.times.watermark = batch_.times.until - wiring.lag.ms;
    batch_.has_late_rows = false;
  }

  void operator()(const std::string_view& bucket) override { batch_.buckets.push_back(bucket); }

  void EndPartition(const PartitionContext& /*partition*/) override {
    logic_(batch_, out_);
    out_.Flush();
  }

 private:
  const KeeperLogic& logic_;
  internal::ByteBatch batch_;
  RowsOut out_;
};

}  // namespace

// Checkpoints hold these words.
std::string Windows::Describe() const {
  return are_sessions() ? fmt::format("sessions with a gap of {} ms", length)
                        : "windows of " + shape().Describe();
}

void RowsOut::AppendWindow(int64_t start_ms, int64_t end_ms) {
  constexpr int64_t kLast = std::numeric_limits<int64_t>::max() / 1000;
  columns().last(2)[0].Append(std::clamp(start_ms, -kLast, kLast) * 1000);
  columns().last(2)[1].Append(std::clamp(end_ms, -kLast, kLast) * 1000);
}

void RowsOut::EndRow(bool may_cut) {
  builder_.EndStruct();
  if (!may_cut || builder_.size() < measured_ + 16) return;
  measured_ = builder_.size();
  if (measured_ >= kBatchRows || builder_.Bytes() >= kBatchBytes) Flush();
}

void RowsOut::Flush() {
  measured_ = 0;
  if (builder_.size() > 0) out_.Emit({builder_.type(), builder_.Finish()});
}

internal::NodeId AddPacker(const Feed& feed, Packing packing) {
  return feed.stream.Add<FeedPacker, internal::ByteRow>(
      {.verb = "pack", .timed = feed.time.has_value()}, feed, std::move(packing));
}

RowPrefix RankPrefix(std::vector<SortKey> order, bool last_wins) {
  return [order = std::move(order), last_wins](const Row& row, const Record* record,
                                               std::string& out) {
    AppendWithLength(out, [&](std::string& rank) {
      for (const SortKey& key : order) AppendRank(row, key, rank);
      internal::AppendPlace(record, last_wins, rank);
    });
    return true;
  };
}

Keeper::Keeper(const char* verb, const StateSpec& state, const Feed& feed)
    : spec(state),
      graph(*feed.stream.graph),
      node{.verb = verb, .name = spec.name, .sql = spec.sql},
      parts(spec.parts),
      columns{.children = feed.row.emitted()} {
  DescribeKey(feed.stream.type, feed.key, parts);
  if (spec.clock != Clock::kNone) node.time_use.emplace();
  if (spec.time_to_live_ms) internal::TimeToLive(absl::Milliseconds(*spec.time_to_live_ms));
  node.limits = internal::DescribeTimeToLive(spec.time_to_live_ms);
}

void Keeper::AddWindows(const Windows& windows) {
  const absl::Duration length = absl::Milliseconds(windows.length);
  if (windows.are_sessions()) {
    internal::WholeMilliseconds("a session's gap", length);
  } else {
    internal::ShapeOf(Sliding{length, absl::Milliseconds(windows.slide)});
  }
  if (windows.take_late_rows) {
    node.time_use = {.length_ms = windows.length, .slide_ms = std::max<int64_t>(windows.slide, 1)};
  }
  for (const char* name : {"window_start", "window_end"}) {
    columns.children.push_back({.name = name, .kind = columns::Kind::kTimestamp});
  }
}

RowStream Keeper::Finish(const std::string& kind, KeeperLogic logic,
                         const std::function<internal::NodeId(internal::Node)>& add) && {
  parts["operator"] = kind;
  node.kind = internal::StateNode{std::move(parts), /*warns_of_new_fields=*/true};
  node.emits = EdgeOf(columns);
  const internal::NodeId id = add(internal::WithOperator<KeeperOperator, Rows>(
      std::move(node), std::move(logic), spec.clock, columns));
  // The graph would go by the rows' own times. Here each time column has a lag of its own.
  graph.nodes[id].lag.ms = spec.lag_ms;
  graph.nodes[id].rests = spec.clock != Clock::kBatchTime && !spec.time_to_live_ms;
  return {&graph, id, std::move(columns)};
}

RowStream Keeper::Finish(const std::string& kind, KeeperLogic logic, internal::NodeId packer) && {
  return std::move(*this).Finish(kind, std::move(logic), [&](internal::Node state) {
    const internal::NodeId shuffle = internal::AddByteShuffle(graph, "shuffle", {packer});
    return internal::AddNode(graph, shuffle, std::move(state));
  });
}

}  // namespace weir::python
