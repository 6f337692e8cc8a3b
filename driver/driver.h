// The driver role.

#ifndef WEIR_DRIVER_DRIVER_H_
#define WEIR_DRIVER_DRIVER_H_

#include <functional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "common/job_definition.h"
#include "common/net.h"

namespace weir::driver {

struct DriverOptions {
  std::string program;
  Endpoint listen;
  std::string build;
  std::vector<std::string> flags;  // For the executors.
  // If set, the calling thread calls it once the driver listens, and then several times a second.
  // An error fails the job.
  std::function<absl::Status(const Endpoint& listening)> supervise{};
};

// Runs the job until it is drained, stopped by a signal, or fails. InvalidArgument is bad usage.
absl::Status RunDriver(const JobDefinition& job, const DriverOptions& options);

}  // namespace weir::driver

#endif  // WEIR_DRIVER_DRIVER_H_
