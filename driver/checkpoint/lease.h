// Deciding when a driver should take over. Safety does not rest on this: a wrong guess only makes
// the other driver exit.

#ifndef WEIR_DRIVER_CHECKPOINT_LEASE_H_
#define WEIR_DRIVER_CHECKPOINT_LEASE_H_

#include <functional>
#include <memory>
#include <optional>
#include <thread>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "common/mutex.h"
#include "driver/checkpoint/checkpoint.h"

namespace weir::driver {

// Charge of a checkpoint, which beats on a thread of its own for as long as this exists.
class Lease {
 public:
  // Waits as a Standby. Until then it calls `wait` over and over, saying whether the other driver
  // has been seen to run and how long to pause, and gives up on an error from it. `store` must
  // outlive the result.
  using Wait = std::function<absl::Status(bool running, absl::Duration pause)>;
  static absl::StatusOr<std::unique_ptr<Lease>> Acquire(LogStore& store,
                                                        const proto::LogHead& fresh,
                                                        absl::Duration period, const Wait& wait);

  // The same, for a command: fails if a driver is running.
  static absl::StatusOr<std::unique_ptr<Lease>> AcquireIfIdle(LogStore& store,
                                                              const proto::LogHead& fresh,
                                                              absl::Duration period);

  Lease(std::unique_ptr<Checkpoint> checkpoint, absl::Duration between_beats);
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease() { released_.Set(); }

  Checkpoint& checkpoint() { return *checkpoint_; }

 private:
  const std::unique_ptr<Checkpoint> checkpoint_;
  Latch released_;
  std::jthread heartbeat_;
};

// Takes charge after the epoch `latest`, whether or not its driver runs. The caller has to beat.
absl::StatusOr<std::unique_ptr<Checkpoint>> TakeOver(LogStore& store, Epoch latest,
                                                     const proto::LogHead& fresh);

// Watches the driver that has a checkpoint. It has no clock or thread. For one thread.
class Standby {
 public:
  // `store` must outlive it and what it takes. An empty one starts from `fresh`.
  Standby(LogStore& store, proto::LogHead fresh, absl::Duration period)
      : store_(store), fresh_(std::move(fresh)), period_(period) {}

  // Takes charge if the last driver is gone, or has not beaten for the period. Otherwise returns
  // null.
  absl::StatusOr<std::unique_ptr<Checkpoint>> TryToTakeOver(absl::Time now);

  // Whether that driver beat between the last two tries.
  bool saw_it_run() const { return saw_it_run_; }

 private:
  LogStore& store_;
  const proto::LogHead fresh_;
  const absl::Duration period_;
  std::optional<LogStore::Holder> last_seen_;
  absl::Time last_try_;
  absl::Time unchanged_since_;
  bool saw_it_run_ = false;
  bool has_waited_anew_ = false;  // For the last beat.
};

}  // namespace weir::driver

#endif  // WEIR_DRIVER_CHECKPOINT_LEASE_H_
