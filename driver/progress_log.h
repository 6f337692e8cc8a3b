#ifndef WEIR_DRIVER_PROGRESS_LOG_H_
#define WEIR_DRIVER_PROGRESS_LOG_H_

#include <functional>
#include <string>

#include "absl/status/statusor.h"
#include "weir/batch.h"

namespace weir::driver {

// Returns a listener that appends a JSON line to `path` for each batch, and throws if it cannot.
// At 256 MiB the file is set aside under a name with ".1" in it, replacing the one before.
absl::StatusOr<std::function<void(const BatchReport&)>> OpenProgressLog(const std::string& path);

}  // namespace weir::driver

#endif  // WEIR_DRIVER_PROGRESS_LOG_H_
