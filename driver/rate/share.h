// Turning rates into whole numbers of records.

#ifndef WEIR_DRIVER_RATE_SHARE_H_
#define WEIR_DRIVER_RATE_SHARE_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "absl/time/time.h"

namespace weir::driver {

// Holds a cap over time. What a batch leaves carries over up to just under one record, so a small
// rate is neither rounded up nor lost, and idle time banks no burst.
class TokenBucket {
 public:
  // Returns how many records the batch may take.
  int64_t Refill(double rate, absl::Duration elapsed);
  void Spend(int64_t records) { tokens_ -= static_cast<double>(records); }

 private:
  double tokens_ = 0;
};

struct Demand {
  int64_t lag = 0;
  int64_t limit = 0;  // No more than `lag`.
};

// Divides `total` in proportion to lag, giving what a limit leaves over to the others. Each that
// can take a record gets one first, starting at index `turn`, so that none starves.
std::vector<int64_t> ShareByLag(std::span<const Demand> demands, int64_t total, size_t turn);

}  // namespace weir::driver

#endif  // WEIR_DRIVER_RATE_SHARE_H_
