// Which executor runs which task.

#ifndef WEIR_DRIVER_SCHEDULER_PLACEMENT_H_
#define WEIR_DRIVER_SCHEDULER_PLACEMENT_H_

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "absl/time/time.h"
#include "common/topology.h"
#include "driver/scheduler/executor_loads.h"
#include "proto/messages.pb.h"

namespace weir::driver {

struct PlacementRequest {
  // Names what the task works on from batch to batch: a partition, a lane. Empty if nothing is
  // gained by running where the last such task ran.
  std::string key{};
  // The aliases of the host that has its input, or the addresses of the executors that do.
  std::span<const std::string> leader{};
  // Offsets or bytes.
  int64_t size = 0;
  // It writes a lane, which is costly to move.
  bool lane = false;
  // An earlier attempt may have left the lane's writer in any state.
  bool reopen = false;
  // Used only if there is no other.
  std::set<ExecutorId> avoid{};
  // It can run nowhere else, since its state is there.
  std::optional<ExecutorId> pinned{};
};

// `leader` is as in a request.
bool IsLocal(const proto::Ready& executor, std::span<const std::string> leader);

struct Assignment {
  ExecutorId executor;
  int64_t lane_sequence = 0;
  int64_t attempt = 0;  // A number that no other assignment has.
};

// Prefers the leader's host, then the executor that had the key before, then the least loaded. It
// keeps each key's home and each executor's load from batch to batch, so a task that stays where it
// was costs a few look-ups however many executors there are.
//
// All of a stage's tasks go out at once, so that their fetches can be shared. The locality wait is
// therefore applied to a forecast: a task moves if it would otherwise start that much later.
class Placement {
 public:
  // The sequence numbers of lanes count up from `first_sequence`.
  explicit Placement(absl::Duration locality_wait, int64_t first_sequence = 0)
      : locality_wait_(locality_wait), lane_sequence_(first_sequence) {}

  // Returns one assignment for each request. There must be an executor.
  std::vector<Assignment> Place(StageId stage, std::span<const PlacementRequest> requests,
                                const Executors& executors);

  // Has every lane opened anew, as after tasks were abandoned.
  void ReopenLanes();

  // Tells the forecast that a batch's tasks of this total size took this long in all.
  void Observe(StageId stage, int64_t size, absl::Duration busy);

 private:
  struct StageMemory {
    std::unordered_map<std::string, Assignment> homes;
    ExecutorLoads loads;  // Counts those.
    int64_t size = 0;
    absl::Duration busy;
  };

  void MoveQueuedTasks(const StageMemory& memory, std::span<const PlacementRequest> requests,
                       const Executors& executors, std::vector<Assignment>& assignments) const;

  const absl::Duration locality_wait_;
  std::map<StageId, StageMemory> stages_;
  int64_t lane_sequence_;
  int64_t attempts_ = 0;
};

}  // namespace weir::driver

#endif  // WEIR_DRIVER_SCHEDULER_PLACEMENT_H_
