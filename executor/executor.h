// The executor role.

#ifndef WEIR_EXECUTOR_EXECUTOR_H_
#define WEIR_EXECUTOR_EXECUTOR_H_

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/job_definition.h"
#include "common/settings.h"

namespace weir::executor {

struct ExecutorOptions {
  Settings settings;  // From the executor's own command line.
  std::string build;
  // Builds the job from the first driver's flags. Called at most once.
  std::function<absl::StatusOr<JobDefinition>(const std::vector<std::string>& flags)> define;
};

enum class ExecutorExit : uint8_t {
  kStopped,
  kStaleFlags,  // The driver has other flags now, so the program must start afresh.
};

// Serves one driver after another, until a stop signal. Fails if a driver refuses it.
absl::StatusOr<ExecutorExit> RunExecutor(const ExecutorOptions& options);

}  // namespace weir::executor

#endif  // WEIR_EXECUTOR_EXECUTOR_H_
