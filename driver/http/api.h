#ifndef WEIR_DRIVER_HTTP_API_H_
#define WEIR_DRIVER_HTTP_API_H_

#include <optional>
#include <string>
#include <string_view>

#include "driver/http/job_status.h"

namespace weir::driver {

// The JSON at /api/v1/`resource`, if there is any. docs/monitoring.md describes it.
std::optional<std::string> ApiJson(const JobStatus& status, std::string_view resource,
                                   absl::Time now);

}  // namespace weir::driver

#endif  // WEIR_DRIVER_HTTP_API_H_
