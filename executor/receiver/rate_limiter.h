#ifndef WEIR_EXECUTOR_RECEIVER_RATE_LIMITER_H_
#define WEIR_EXECUTOR_RECEIVER_RATE_LIMITER_H_

#include <algorithm>
#include <cstdint>
#include <optional>

#include "absl/time/time.h"

namespace weir::executor {

// A token bucket that starts empty, and banks one record and a twentieth of a second's worth at
// most. Not thread-safe.
class RateLimiter {
 public:
  // Returns how many of `wanted` records may pass now, at `rate` records a second.
  int64_t Take(int64_t wanted, double rate, absl::Time now) {
    const double seconds = absl::ToDoubleSeconds(now - last_.value_or(now));
    last_ = now;
    tokens_ = rate > 0 ? std::min(tokens_ + rate * seconds, 1 + rate / 20) : 0;
    const int64_t granted = std::min(wanted, static_cast<int64_t>(tokens_));
    tokens_ -= static_cast<double>(granted);
    return granted;
  }

  void GiveBack(int64_t unused) { tokens_ += static_cast<double>(unused); }

 private:
  double tokens_ = 0;
  std::optional<absl::Time> last_;
};

}  // namespace weir::executor

#endif  // WEIR_EXECUTOR_RECEIVER_RATE_LIMITER_H_
