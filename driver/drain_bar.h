#ifndef WEIR_DRIVER_DRAIN_BAR_H_
#define WEIR_DRIVER_DRAIN_BAR_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/time/time.h"
#include "weir/batch.h"

namespace weir::driver {

// The line that a terminal shows under --drain. For one thread.
class DrainBar {
 public:
  // `left` is the offsets that remain after that batch.
  std::string After(const BatchReport& report, int64_t left, absl::Time now);

 private:
  std::optional<absl::Time> began_;
  int64_t offsets_ = 0;
  int64_t records_ = 0;
};

}  // namespace weir::driver

#endif  // WEIR_DRIVER_DRAIN_BAR_H_
