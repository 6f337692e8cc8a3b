#ifndef WEIR_DRIVER_BATCH_CLOCK_H_
#define WEIR_DRIVER_BATCH_CLOCK_H_

#include "absl/time/time.h"

namespace weir::driver {

// Ticks at each multiple of the interval since the Unix epoch. Ticks that pass while a batch runs
// fold into the latest, and the first batch takes the tick before the start.
class BatchClock {
 public:
  explicit BatchClock(absl::Duration interval) : interval_(interval) {}

  // A batch is due from this time on.
  absl::Time next() const { return next_; }

  // Returns the latest tick, and uses it up.
  absl::Time Take(absl::Time now) {
    const absl::Time tick = absl::UnixEpoch() + absl::Floor(now - absl::UnixEpoch(), interval_);
    next_ = tick + interval_;
    return tick;
  }

 private:
  absl::Duration interval_;
  absl::Time next_ = absl::InfinitePast();
};

}  // namespace weir::driver

#endif  // WEIR_DRIVER_BATCH_CLOCK_H_
