#ifndef WEIR_DRIVER_INPUT_OFFSET_SAVER_H_
#define WEIR_DRIVER_INPUT_OFFSET_SAVER_H_

#include <memory>
#include <optional>
#include <thread>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "common/mutex.h"
#include "weir/offset_store.h"

namespace weir::driver {

// Saves positions to a store in the background, so that batches do not wait for it. Thread-safe.
class OffsetSaver {
 public:
  OffsetSaver(std::shared_ptr<OffsetStore> store, absl::Duration outage_limit);
  OffsetSaver(const OffsetSaver&) = delete;
  OffsetSaver& operator=(const OffsetSaver&) = delete;
  // Waits for a call that has begun, and drops the rest.
  ~OffsetSaver();

  // Replaces any positions that are still waiting.
  void Offer(const Offsets& positions);

  // Waits up to `limit` for the last offer to be saved. Fails with DeadlineExceeded if it is not,
  // and for good once the store has failed.
  absl::Status Flush(absl::Duration limit);

  absl::Status status();

 private:
  void Run();

  const std::shared_ptr<OffsetStore> store_;
  const absl::Duration outage_limit_;
  Mutex mutex_;
  CondVar changed_;
  Offsets offered_ ABSL_GUARDED_BY(mutex_);
  Offsets saved_ ABSL_GUARDED_BY(mutex_);
  absl::Time next_save_ ABSL_GUARDED_BY(mutex_) = absl::InfinitePast();
  absl::Status trouble_ ABSL_GUARDED_BY(mutex_);
  absl::Status failure_ ABSL_GUARDED_BY(mutex_);
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::thread thread_;
};

}  // namespace weir::driver

#endif  // WEIR_DRIVER_INPUT_OFFSET_SAVER_H_
