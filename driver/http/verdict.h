#ifndef WEIR_DRIVER_HTTP_VERDICT_H_
#define WEIR_DRIVER_HTTP_VERDICT_H_

#include <cstdint>
#include <optional>
#include <string>

#include "driver/http/job_status.h"

namespace weir::driver {

// Whether the job keeps up, and if not, what holds it back.
struct Verdict {
  enum class State : uint8_t { kWaiting, kKeepingUp, kCatchingUp, kBehind, kStalled };

  State state;
  std::string sentence;
  std::optional<BatchId> batch{};  // The one that is stuck, or has failed.
  std::optional<absl::Duration> time_to_catch_up{};
  // Only while the job works, since more executors are no remedy for an outage.
  std::optional<int> executors_needed{};
};

Verdict Judge(const JobStatus& status, absl::Time time);

}  // namespace weir::driver

#endif  // WEIR_DRIVER_HTTP_VERDICT_H_
