#ifndef WEIR_DRIVER_SCHEDULER_STAGED_COMMITS_H_
#define WEIR_DRIVER_SCHEDULER_STAGED_COMMITS_H_

#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "driver/checkpoint/job_progress.h"
#include "driver/scheduler/retries.h"

namespace weir::driver {

// What the two-phase outputs have staged up to a batch, by their names.
struct StagedRows {
  BatchId batch;
  std::map<std::string, std::vector<std::string>> outputs;
};

// Sees that what the log says is staged gets committed. Like the Coordinator that it is part of, it
// reads no clock and sends nothing.
class StagedCommits {
 public:
  // `progress` must outlive it.
  StagedCommits(const JobProgress& progress, RetryLimits limits)
      : progress_(progress), limits_(limits) {}

  // A commit to start now. Answer with OnCommitted().
  std::optional<StagedRows> TakeDue(absl::Time now) {
    if (now < wake_time()) return std::nullopt;
    phase_ = Phase::kCommitting;
    StagedRows rows{progress_.snapshot_batch(), {}};
    for (const auto& [name, state] : progress_.states()) {
      if (!state.staged().empty())
        rows.outputs[name] = {state.staged().begin(), state.staged().end()};
    }
    return rows;
  }

  void OnCommitted(const absl::Status& status, absl::Time now) {
    phase_ = status.ok() ? Phase::kUnlogged : Phase::kIdle;
    if (status.ok()) {
      retries_ = {};
    } else {
      status_.Update(retries_.Fail(status, limits_, now, "the commit of staged rows"));
    }
  }

  std::optional<proto::LogEntry> TakeUnlogged() {
    if (phase_ != Phase::kUnlogged) return std::nullopt;
    phase_ = Phase::kIdle;
    proto::LogEntry entry;
    entry.set_staged_committed(progress_.snapshot_batch().value());
    return entry;
  }

  absl::Time wake_time() const {
    return phase_ == Phase::kIdle && progress_.has_staged() ? retries_.retry_at()
                                                            : absl::InfiniteFuture();
  }

  // An error once a commit has run out of attempts.
  const absl::Status& status() const { return status_; }

 private:
  enum class Phase : uint8_t { kIdle, kCommitting, kUnlogged };

  const JobProgress& progress_;
  const RetryLimits limits_;
  Phase phase_ = Phase::kIdle;
  Retries retries_;
  absl::Status status_;
};

}  // namespace weir::driver

#endif  // WEIR_DRIVER_SCHEDULER_STAGED_COMMITS_H_
