#include "executor/task/health.h"

#include "common/status.h"

namespace weir::executor {

absl::Status TaskHealth::Check() const {
  WEIR_RETURN_IF_ERROR(failure_);
  return cancelled_ ? absl::CancelledError("the batch is over") : absl::OkStatus();
}

void TaskHealth::BlameRecord(TopicPartition source, Offset offset, bool skippable) {
  if (!culprit_) culprit_ = {std::move(source), offset, skippable};
}

absl::Status TaskHealth::Locate(const absl::Status& status, const InputPosition& position) const {
  if (status.ok() || absl::IsDataLoss(status)) return status;
  if (culprit_) {
    return Error(
        status.code(), "{} (at {} offset {}){}", status, culprit_->source, culprit_->offset,
        culprit_->skippable ? "; to go past it, pass --on_bad_record=skip or dead_letter" : "");
  }
  if (position.range) return Error(status.code(), "{} (in {})", status, *position.range);
  const auto& ranges = task_.batch->ranges;
  if (task_.stage().input || ranges.empty()) return status;
  const size_t others = ranges.size() - 1;
  return Error(status.code(), "{} (in the batch that read {}{})", status, ranges.front(),
               others == 0 ? "" : fmt::format(" and {} more ranges", others));
}

}  // namespace weir::executor
