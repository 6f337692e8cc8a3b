#ifndef WEIR_DRIVER_SCHEDULER_TASK_REPORT_H_
#define WEIR_DRIVER_SCHEDULER_TASK_REPORT_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "common/topology.h"
#include "weir/ids.h"

namespace weir::driver {

// One task of a batch, as of its latest attempt.
struct TaskReport {
  struct Input {
    OffsetRange range;
    std::string block;  // Empty in direct mode.
  };

  StageId stage = 0;
  bool done = false;
  std::vector<Input> inputs{};
  std::string executor{};  // Empty while it is on none.
  std::string host{};
  // Whether it is where its input is. Empty if that is nowhere in particular.
  std::optional<bool> local{};
  absl::Duration start{};  // Since the batch's first launch.
  absl::Duration time{};   // From its launch to its result, or so far.
  absl::Duration busy{};   // The part of that which it spent in a slot, once it is done.
  int64_t records = 0;
  int failures = 0;
  std::string error{};  // Of the last of those.
};

}  // namespace weir::driver

#endif  // WEIR_DRIVER_SCHEDULER_TASK_REPORT_H_
