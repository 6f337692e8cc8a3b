#ifndef WEIR_DRIVER_HTTP_MONITOR_H_
#define WEIR_DRIVER_HTTP_MONITOR_H_

#include <string>

#include "absl/status/status.h"
#include "common/mutex.h"
#include "driver/http/job_status.h"

namespace weir::driver {

// Holds the job's status between the driver, which changes it, and the HTTP server, so that no
// request waits for the driver. Thread-safe.
class Monitor {
 public:
  Monitor(std::string program, absl::Duration batch_interval, int min_executors);

  // Without the figures that are too old to be taken for current ones.
  JobStatus Status(absl::Time now) const;
  absl::Status Readiness() const;

  // Calls `change` with the status, under the lock.
  template <typename Change>
  void Update(const Change& change) {
    const MutexLock lock(mutex_);
    change(status_);
  }

  void SetStandby(bool standby);
  void AddFailure(Failure failure);
  // The two-phase outputs try, and have tried, to commit what they staged.
  void OnStagedCommitBegins(absl::Time now);
  void OnStagedCommit(const absl::Status& outcome);

  // Someone has asked the API for the status.
  void OnWatched();
  // The process is about to exit. If someone is watching, this first waits a few seconds for them
  // to be told why.
  void OnJobFailed(const absl::Status& why);

 private:
  mutable Mutex mutex_;
  JobStatus status_ ABSL_GUARDED_BY(mutex_);
  absl::Time watched_ ABSL_GUARDED_BY(mutex_) = absl::InfinitePast();
  Latch told_;
};

}  // namespace weir::driver

#endif  // WEIR_DRIVER_HTTP_MONITOR_H_
