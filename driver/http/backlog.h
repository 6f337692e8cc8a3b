#ifndef WEIR_DRIVER_HTTP_BACKLOG_H_
#define WEIR_DRIVER_HTTP_BACKLOG_H_

#include <cstdint>
#include <deque>

#include "absl/time/time.h"

namespace weir::driver {

// Whether batches leave more unread than is on its way into the next one, and whether that shrinks.
// It takes more to enter each trend than to stay in it, so a steady job has a steady one. A plain
// value.
class Backlog {
 public:
  enum class Trend : uint8_t { kNone, kSteady, kShrinking, kGrowing };

  // The batch of that tick left so many `offsets` unread. The job reads `rate` a second, and a
  // record takes `transit` to reach a batch.
  void Add(absl::Time tick, int64_t offsets, double rate, absl::Duration transit);
  // What came before a stall says nothing of what follows.
  void OnStall();

  int64_t offsets() const { return offsets_; }
  Trend trend() const { return trend_; }
  // In offsets a second. Negative while it shrinks.
  double growth() const { return growth_; }

 private:
  struct Sample {
    double seconds = 0;
    double offsets = 0;
  };

  void Fit(double rate);

  int64_t offsets_ = 0;
  Trend trend_ = Trend::kNone;
  double growth_ = 0;
  std::deque<Sample> samples_;  // A second or more apart.
};

}  // namespace weir::driver

#endif  // WEIR_DRIVER_HTTP_BACKLOG_H_
