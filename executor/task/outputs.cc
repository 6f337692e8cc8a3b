#include "executor/task/outputs.h"

#include "common/status.h"

namespace weir::executor {

std::span<std::string> TaskOutputs::Buckets(NodeId node) {
  shuffles_[node] = std::make_unique<ShuffleOutput>(task_.scope->buckets.budget(),
                                                    task_.session().topology.Partitions(node));
  return shuffles_[node]->buffers();
}

void TaskOutputs::Flush(NodeId node, size_t partition) {
  if (health_.failure().ok()) return health_.Fail(shuffles_[node]->Flush(partition));
  shuffles_[node]->buffers()[partition].clear();
}

void TaskOutputs::Print(std::string_view line) {
  constexpr size_t kChunkBytes = 1 << 20;
  console_.append(line).push_back('\n');
  if (console_.size() < kChunkBytes) return;
  proto::ToDriver message;
  message.set_console(std::exchange(console_, {}));
  task_.session().link->Send(std::move(message));
}

absl::Status TaskOutputs::Commit(const Rejections& rejections, proto::TaskResult& result) {
  for (auto& [node, shuffle] : shuffles_) {
    proto::TaskResult::Shuffle& written = *result.add_shuffles();
    written.set_shuffle(node);
    WEIR_ASSIGN_OR_RETURN(const bool kept, shuffle->Seal(written));
    if (!kept) shuffle.reset();
  }
  WEIR_RETURN_IF_ERROR(CommitLanes(rejections, result));
  for (auto& [node, shuffle] : shuffles_) {
    if (shuffle) task_.scope->buckets.Put(task_.spec.attempt(), node, std::move(shuffle));
  }
  return absl::OkStatus();
}

// A lane that holds the batch is never offered it again, and so never refuses a row again. What
// was left out must therefore be on record before any of the job's own outputs commits.
absl::Status TaskOutputs::CommitLanes(const Rejections& rejections, proto::TaskResult& result) {
  for (const auto& [node, lane] : task_.lanes) {
    health_.Fail(lane->SendRows());
    health_.Fail(lane->Explain(rejections.CheckNotAllRefused(node)));
    WEIR_RETURN_IF_ERROR(health_.failure());
  }
  rejections.Report(result);
  for (const bool letters : {true, false}) {
    for (const auto& [node, lane] : task_.lanes) {
      if ((node == task_.stage().bad_rows_sink) != letters) continue;
      WEIR_RETURN_IF_ERROR(lane->End(*task_.batch));
      const proto::Marker marker = lane->marker();
      if (marker.batch() == task_.scope->plan.batch()) *result.add_markers() = marker;
    }
  }
  for (const std::function<void()>& step : after_bad_rows_) step();
  return health_.failure();
}

}  // namespace weir::executor
