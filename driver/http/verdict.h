#ifndef WEIR_DRIVER_HTTP_VERDICT_H_
#define WEIR_DRIVER_HTTP_VERDICT_H_

#include <cstdint>
#include <string>

#include "driver/http/job_status.h"

namespace weir::driver {

// Whether the job keeps up, and if not, what holds it back.
struct Verdict {
  enum class State : uint8_t { kWaiting, kKeepingUp, kCatchingUp, kBehind, kStalled };

  State state;
  std::string sentence;
};

Verdict Judge(const JobStatus& status, absl::Time time);

}  // namespace weir::driver

#endif  // WEIR_DRIVER_HTTP_VERDICT_H_
