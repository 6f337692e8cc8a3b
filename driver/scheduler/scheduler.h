#ifndef WEIR_DRIVER_SCHEDULER_SCHEDULER_H_
#define WEIR_DRIVER_SCHEDULER_SCHEDULER_H_

#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "common/settings.h"
#include "common/topology.h"
#include "driver/scheduler/placement.h"

namespace weir::driver {

// What the driver knows of its executors from one batch to the next.
struct Scheduler {
  const Settings& settings;
  const Topology& topology;
  Placement placement;
  Executors executors{};
  // For each block's name, who received it and who has a copy. Either may have gone.
  std::map<std::string, std::vector<ExecutorId>> holders{};
  // For each lane, the executor that has it in every state. Empty while none does.
  std::vector<std::optional<ExecutorId>> state_homes{};
  // For each stage and lane that its home has yet to load.
  std::map<std::pair<StageId, uint32_t>, proto::Task::Load> state_loads{};
  int64_t attempts = 0;
  // How many offsets would fill half of an executor's --shuffle_mb, going by the last batch.
  int64_t shuffle_allowance = std::numeric_limits<int64_t>::max();
};

}  // namespace weir::driver

#endif  // WEIR_DRIVER_SCHEDULER_SCHEDULER_H_
