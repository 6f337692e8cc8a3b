#ifndef WEIR_COMMON_CLOCK_H_
#define WEIR_COMMON_CLOCK_H_

#include <chrono>

#include "absl/time/clock.h"
#include "absl/time/time.h"

namespace weir {

// The time of day as it was at the first call, advanced by the monotonic clock. Setting the
// system's clock therefore neither stalls batches nor expires deadlines.
inline absl::Time Now() {
  const auto steady = [] {
    return absl::FromChrono(std::chrono::steady_clock::now().time_since_epoch());
  };
  static const absl::Time origin = absl::Now() - steady();
  return origin + steady();
}

}  // namespace weir

#endif  // WEIR_COMMON_CLOCK_H_
