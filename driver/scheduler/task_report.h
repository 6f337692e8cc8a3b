#ifndef WEIR_DRIVER_SCHEDULER_TASK_REPORT_H_
#define WEIR_DRIVER_SCHEDULER_TASK_REPORT_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "absl/container/inlined_vector.h"
#include "absl/time/time.h"
#include "common/topology.h"
#include "weir/ids.h"

namespace weir::driver {

// One task of a batch, as of its latest attempt.
//
// A batch's reports share their names, so that the usual one allocates nothing. They outlive the
// batch, and thousands of small blocks left about the heap slow all of the driver by a quarter.
struct TaskReport {
  using Name = std::shared_ptr<const std::string>;

  struct Input {
    OffsetRange range() const { return {{*topic, partition}, from, until}; }

    Name topic;
    PartitionId partition;
    Offset from;
    Offset until;
    Name block{};  // Null in direct mode.
  };

  StageId stage = 0;
  bool done = false;
  absl::InlinedVector<Input, 1> inputs{};
  Name executor{};  // Null while it is on none.
  Name host{};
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
