// The operators of a TwoPhaseSink. Its writers are a kind of state: they live in lanes after a
// shuffle, are saved by a snapshot, and are rebuilt by a replay.

#ifndef WEIR_INTERNAL_STAGING_H_
#define WEIR_INTERNAL_STAGING_H_

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "weir/internal/building.h"
#include "weir/internal/shuffle_operators.h"
#include "weir/two_phase_sink.h"

namespace weir::internal {

// Each lane that has rows makes files of its own, so a batch uses only as many as its size calls
// for.
template <typename T>
class FewLanesWriter final : public Consumer<T> {
 public:
  explicit FewLanesWriter(const Wiring& wiring) : task_(wiring.task), buckets_(wiring) {
    constexpr int64_t kOffsetsOfLane = 1 << 17;
    int64_t offsets = 0;
    for (const OffsetRange& range : task_.batch().ranges) offsets += range.until - range.from;
    lanes_ = std::min(buckets_.size(), static_cast<size_t>(1 + offsets / kOffsetsOfLane));
  }

  void operator()(const T& row) override { buckets_.Append(task_.Partition() % lanes_, row); }

 private:
  TaskServices& task_;
  BucketWriter buckets_;
  size_t lanes_ = 1;
};

template <typename Row>
class StagingOperator final : public BucketReader<Row, StagingOperator<Row>> {
 public:
  StagingOperator(const Wiring& wiring, const std::shared_ptr<const TwoPhaseSink<Row>>& sink)
      : StagingOperator::BucketReader(wiring), services_(wiring.task), sink_(*sink) {}

  void Add(Row row) { rows_.push_back(std::move(row)); }

  void EndPartition(const PartitionContext& partition) override {
    StagingLane& lane = services_.staging();
    if (rows_.empty() || lane.last_batch == partition.batch.id) return;
    if (lane.writer == nullptr) {
      auto opened = sink_.Open(lane.output, partition.batch.id);
      if (!opened.ok()) return services_.Fail(opened.status());
      lane.writer = *std::move(opened);
    }
    const absl::Status status = static_cast<StagingWriter<Row>&>(*lane.writer).Write(rows_);
    if (!status.ok()) return services_.Fail(status);
    lane.last_batch = partition.batch.id;
  }

 private:
  TaskServices& services_;
  const TwoPhaseSink<Row>& sink_;
  std::vector<Row> rows_;
};

// Appends an output that takes the rows of `parent`.
template <typename Row>
void AddTwoPhaseOutput(Graph& graph, NodeId parent, std::string name,
                       const std::shared_ptr<const TwoPhaseSink<Row>>& sink) {
  const NodeId shuffle =
      AddNode(graph, parent,
              WithOperator<FewLanesWriter<Row>, std::string_view>(
                  {.kind = ShuffleWriteNode(), .verb = "Write", .sees_ranges = true}));
  const StateNode state{.type = {{"operator", std::string(StateNode::kStagedRows)}},
                        .committer = sink};
  AddNode(graph, shuffle,
          WithOperator<StagingOperator<Row>, void>(
              {.kind = state, .verb = "Write", .name = std::move(name), .rests = true}, sink));
}

}  // namespace weir::internal

#endif  // WEIR_INTERNAL_STAGING_H_
