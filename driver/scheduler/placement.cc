#include "driver/scheduler/placement.h"

#include <algorithm>
#include <utility>

namespace weir::driver {
namespace {

// Keys of partitions that have gone would otherwise stay for ever.
constexpr size_t kMaxHomes = 1 << 17;

// `loads` counts the key at its home, if it has one. Returns none if all are to be avoided.
std::optional<ExecutorId> Choose(const PlacementRequest& request, const Assignment* home,
                                 const Executors& executors, const ExecutorLoads& loads,
                                 const std::set<ExecutorId>& avoid) {
  std::optional<ExecutorLoads::Rank> any = loads.Least(avoid);
  if (!any) return std::nullopt;
  std::optional<ExecutorLoads::Rank> local = loads.LeastAt(request.leader, avoid);
  const auto last = home == nullptr ? executors.end() : executors.find(home->executor);
  if (last != executors.end() && !avoid.contains(last->first)) {
    const ExecutorLoads::Rank stay(loads.LoadOf(last->first), last->first);
    if (stay.first <= any->first) any = stay;
    if (local && stay.first <= local->first && IsLocal(last->second, request.leader)) local = stay;
  }
  // A lane is never moved for its queue, so it must not pile up on one host to begin with.
  return local && (!request.lane || local->first <= any->first + 1) ? local->second : any->second;
}

ExecutorId Choose(const PlacementRequest& request, const Assignment* home,
                  const Executors& executors, const ExecutorLoads& loads) {
  if (request.pinned) return *request.pinned;
  const std::optional<ExecutorId> chosen = Choose(request, home, executors, loads, request.avoid);
  return chosen ? *chosen : *Choose(request, home, executors, loads, {});
}

}  // namespace

bool IsLocal(const proto::Ready& executor, std::span<const std::string> leader) {
  return std::ranges::find_first_of(executor.aliases(), leader) != executor.aliases().end() ||
         std::ranges::count(leader, executor.address()) > 0;
}

std::vector<Assignment> Placement::Place(StageId stage, std::span<const PlacementRequest> requests,
                                         const Executors& executors) {
  StageMemory& memory = stages_[stage];
  const bool forgets = memory.homes.size() > kMaxHomes;
  if (forgets) memory.homes.clear();
  if (forgets || !memory.loads.IsOf(executors)) {
    memory.loads = ExecutorLoads(executors);
    for (const auto& [key, home] : memory.homes) memory.loads.Add(home.executor, 1);
  }

  std::vector<Assignment> assignments;
  assignments.reserve(requests.size());
  for (const PlacementRequest& request : requests) {
    const auto found = memory.homes.find(request.key);
    const Assignment* home = found == memory.homes.end() ? nullptr : &found->second;
    const ExecutorId chosen = Choose(request, home, executors, memory.loads);
    const bool at_home = home != nullptr && home->executor == chosen;
    if (!at_home && home != nullptr) memory.loads.Add(home->executor, -1);
    if (!at_home) memory.loads.Add(chosen, 1);
    const bool stays_open = at_home && !request.reopen;
    assignments.push_back(
        {chosen, stays_open ? home->lane_sequence : ++lane_sequence_, ++attempts_});
    if (!request.key.empty() && !stays_open) memory.homes[request.key] = assignments.back();
  }
  // Those with no key count only against the others of this call.
  for (size_t i = 0; i < requests.size(); ++i) {
    if (requests[i].key.empty()) memory.loads.Add(assignments[i].executor, -1);
  }
  MoveQueuedTasks(memory, requests, executors, assignments);
  return assignments;
}

// Moves tasks from the back of long queues to short ones, for this batch only.
void Placement::MoveQueuedTasks(const StageMemory& memory,
                                std::span<const PlacementRequest> requests,
                                const Executors& executors,
                                std::vector<Assignment>& assignments) const {
  struct Backlog {
    int64_t tasks = 0;
    int64_t size = 0;
  };
  std::map<ExecutorId, Backlog> backlogs;
  int64_t total = 0;
  for (size_t i = 0; i < requests.size(); ++i) {
    Backlog& backlog = backlogs[assignments[i].executor];
    ++backlog.tasks;
    backlog.size += requests[i].size;
    total += requests[i].size;
  }
  // A small batch is mostly fixed cost, so the forecast goes no further than twice the last.
  const auto size_of_busy = static_cast<double>(std::max({memory.size, total / 2, int64_t{1}}));
  const auto start_after = [&](ExecutorId id, Backlog backlog) {
    const int64_t slots = executors.at(id).slots();
    if (backlog.tasks < slots) return absl::ZeroDuration();
    return memory.busy * (static_cast<double>(backlog.size) / size_of_busy) / slots;
  };

  // When one more task would start on each executor. It is empty until some task has to wait.
  std::set<std::pair<absl::Duration, ExecutorId>> starts;
  const auto add = [&](ExecutorId id, int64_t tasks, int64_t size) {
    Backlog& backlog = backlogs[id];
    starts.erase({start_after(id, backlog), id});
    backlog = {backlog.tasks + tasks, backlog.size + size};
    starts.emplace(start_after(id, backlog), id);
  };
  for (size_t i = requests.size(); i-- > 0;) {
    const PlacementRequest& request = requests[i];
    if (request.lane || request.pinned) continue;
    ExecutorId& chosen = assignments[i].executor;
    const Backlog here = backlogs[chosen];
    const absl::Duration to_beat =
        start_after(chosen, {here.tasks - 1, here.size - request.size}) - locality_wait_;
    if (to_beat <= absl::ZeroDuration()) continue;
    if (starts.empty()) {
      for (const auto& [id, executor] : executors) add(id, 0, 0);
    }
    const auto soonest = std::ranges::find_if(
        starts, [&request](const auto& start) { return !request.avoid.contains(start.second); });
    if (soonest == starts.end() || soonest->first >= to_beat) continue;
    add(std::exchange(chosen, soonest->second), -1, -request.size);
    add(chosen, 1, request.size);
  }
}

void Placement::ReopenLanes() {
  for (auto& [stage, memory] : stages_) {
    for (auto& [key, home] : memory.homes) home.lane_sequence = ++lane_sequence_;
  }
}

void Placement::Observe(StageId stage, int64_t size, absl::Duration busy) {
  if (size == 0) return;
  stages_[stage].size = size;
  stages_[stage].busy = busy;
}

}  // namespace weir::driver
