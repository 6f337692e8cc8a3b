#ifndef WEIR_DRIVER_HTTP_MONITOR_H_
#define WEIR_DRIVER_HTTP_MONITOR_H_

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "common/mutex.h"
#include "driver/coordinator.h"
#include "driver/http/job_status.h"
#include "driver/loop.h"

namespace weir::driver {

// Keeps a bounded account of the job. It is read on any thread, and changed on the driver's.
class Monitor {
 public:
  // `status` has what is known before the job starts.
  explicit Monitor(JobStatus status) : status_(std::move(status)) {}

  JobStatus Status() const;
  JobStatus::Role Role() const;

  void SetStandby(bool standby);
  void OnLeading(const std::string& job_id, const Topology& topology, absl::Time now);
  // Call it before the coordinator hears.
  void OnEvent(const Coordinator& coordinator, const ExecutorEvent& event, absl::Time now);

  void Survey(const Coordinator& coordinator, const RateController& controller, absl::Time now);
  // Call after a Survey() that has seen the batch's commit.
  void OnBatchCompleted(BatchStatus batch, absl::Time now);
  // A tick has passed with nothing to do.
  void OnRest(absl::Time now);

 private:
  void OnMessage(const Coordinator& coordinator, ExecutorId id, const proto::ToDriver& message,
                 absl::Time now);
  void OnExecutorGone(const Coordinator& coordinator, ExecutorId id, absl::Time now);
  void AddFailure(Failure failure) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void AddToTimeline(const BatchReport& report) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  std::map<ExecutorId, proto::Usage> usage_;
  size_t details_ = 0;  // The tasks and ranges in the batches that are kept.
  mutable Mutex mutex_;
  JobStatus status_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace weir::driver

#endif  // WEIR_DRIVER_HTTP_MONITOR_H_
