#include "driver/scheduler/batch_run.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "common/blocks.h"
#include "common/plan.h"
#include "common/status.h"
#include "driver/scheduler/lane_fold.h"

namespace weir::driver {
namespace {

// A task that takes this many executors down with it is probably what kills them.
constexpr int kMaxLosses = 10;
constexpr absl::Duration kMinStragglerTime = absl::Seconds(1);
constexpr int kStragglerFactor = 4;
// A check goes through all of a stage's tasks.
constexpr absl::Duration kStragglerCheckPeriod = absl::Milliseconds(100);

// Whether some of the task's shuffle data stayed on its executor.
bool LeftBuckets(const proto::TaskResult& result) {
  return std::ranges::any_of(result.shuffles(),
                             [](const auto& written) { return written.buckets().empty(); });
}

// The plan without the parts that grow with the number of partitions.
proto::BatchPlan OutlineOf(proto::BatchPlan plan) {
  plan.clear_slices();
  plan.clear_discovered();
  plan.clear_topic_news();
  return plan;
}

proto::Task::Chore ChoreOf(BatchRun::Purpose purpose) {
  switch (purpose) {
    case BatchRun::Purpose::kCheckLanes:
      return proto::Task::CHECK_LANES;
    case BatchRun::Purpose::kSignLanes:
      return proto::Task::SIGN_LANES;
    case BatchRun::Purpose::kCloseLanes:
      return proto::Task::CLOSE_LANES;
    case BatchRun::Purpose::kIdleLanes:
      return proto::Task::IDLE_LANES;
    default:
      return proto::Task::NONE;
  }
}

}  // namespace

BatchRun::BatchRun(const Context& context, Placement& placement, proto::BatchPlan plan,
                   const InputView& view, Purpose purpose)
    : context_(context),
      placement_(placement),
      stages_(context.topology.stages()),
      plan_(std::move(plan)),
      purpose_(purpose),
      tasks_(stages_.size()),
      standings_(stages_.size()),
      outline_(OutlineOf(plan_)) {
  for (StageId id = 0; id < stages_.size(); ++id) {
    const Stage& stage = stages_[id];
    if (is_chore() && !stage.has_lanes()) continue;
    if (purpose_ == Purpose::kReplay && !stage.feeds_state) continue;
    if (stage.input) tasks_[id] = InputTasks(id, view);
    for (uint32_t index = 0; !stage.input && index < stage.width; ++index) {
      tasks_[id].push_back({.stage = id, .index = index, .key = std::to_string(index)});
    }
    standings_[id].unfinished = tasks_[id].size();
    for (Task& task : tasks_[id]) MaybeRequeue(task);
  }
}

// One task for each slice or block, or for each lane if the stage writes to a sink. If the stage
// gathers partitions, small slices that follow each other share a task.
std::vector<BatchRun::Task> BatchRun::InputTasks(StageId id, const InputView& view) const {
  const Stage& stage = stages_[id];
  std::vector<Task> tasks;
  if (stage.has_lanes()) {
    for (uint32_t lane = 0; lane < stage.width; ++lane) {
      tasks.push_back({.stage = id, .index = lane, .key = std::to_string(lane)});
    }
    // Following the same partition whether or not it has data keeps a lane from wandering.
    for (const auto& [source, partition] : view) {
      if (source.input != stage.input) continue;
      Task& task = tasks[LaneOf(source.partition, 0, stage.width)];
      if (task.leader.empty()) task.leader = partition.leader;
    }
  }
  constexpr int64_t kGatheredOffsets = 8192;
  std::map<std::string, size_t> block_tasks;
  for (int i = 0; i < plan_.slices_size(); ++i) {
    const proto::Slice& slice = plan_.slices(i);
    const SourceId source = IdOf(slice.source());
    if (source.input != stage.input) continue;
    const uint32_t lane = LaneOf(plan_, slice, stage.width);
    size_t number = lane;
    if (!stage.has_lanes() && slice.has_block()) {
      number = block_tasks.try_emplace(BlockName(slice.block()), tasks.size()).first->second;
      if (number == tasks.size()) tasks.push_back({.stage = id, .leader = HoldersOf(slice)});
    } else if (!stage.has_lanes() && stage.gathers_partitions && !tasks.empty() &&
               tasks.back().size + (slice.until() - slice.from()) <= kGatheredOffsets) {
      number = tasks.size() - 1;
    } else if (!stage.has_lanes()) {
      const auto known = view.find(source);
      number = tasks.size();
      tasks.push_back({.stage = id, .index = lane});
      if (slice.parts() == 1) tasks.back().key = ToText(source.partition);
      if (known != view.end()) tasks.back().leader = known->second.leader;
    }
    Task& task = tasks[number];
    task.slices.push_back(static_cast<uint32_t>(i));
    task.size += slice.until() - slice.from();
  }
  return tasks;
}

std::vector<std::string> BatchRun::HoldersOf(const proto::Slice& slice) const {
  std::vector<std::string> addresses;
  const auto holders = context_.block_holders.find(BlockName(slice.block()));
  if (holders == context_.block_holders.end()) return addresses;
  for (const ExecutorId id : holders->second) {
    if (context_.executors.contains(id)) addresses.push_back(context_.executors.at(id).address());
  }
  return addresses;
}

bool BatchRun::done() const {
  return started() &&
         std::ranges::all_of(standings_, [](const Standing& it) { return it.unfinished == 0; });
}

void BatchRun::MarkDone(Task& task) {
  task.done = true;
  --standings_[task.stage].unfinished;
  standings_[task.stage].lost.erase(&task);
}

void BatchRun::MarkLost(Task& task) {
  if (LeftBuckets(task.output->result)) standings_[task.stage].lost.insert(&task);
}

void BatchRun::MaybeRequeue(Task& task) {
  if (task.done || task.running > 0) return;
  standings_[task.stage].waiting.emplace(task.retries.retry_at(), &task);
}

BatchRun::Launches BatchRun::Launch(absl::Time now) {
  if (!first_launch_) first_launch_ = now;
  wake_time_ = absl::InfiniteFuture();
  RedoLostOutputs();
  Launches launches;
  for (StageId id = 0; id < stages_.size(); ++id) {
    const auto parent_done = [this](StageId parent) { return StageDone(parent); };
    if (!is_chore() && !std::ranges::all_of(stages_[id].parents, parent_done)) continue;
    Start(id, Due(id, now), now, launches);
    Start(id, Stragglers(id, now), now, launches);
  }
  for (auto& [executor, launch] : launches) AddPlan(executor, launch);
  return launches;
}

// Adds what the tasks need besides their own slices, unless the executor has it already.
void BatchRun::AddPlan(ExecutorId executor, proto::Launch& launch) {
  if (sent_outline_.insert(executor).second) *launch.mutable_plan() = outline_;
  const auto sees_ranges = [this](const auto& task) { return stages_[task.stage()].sees_ranges; };
  if (std::ranges::none_of(launch.tasks(), sees_ranges) || !sent_ranges_.insert(executor).second)
    return;
  if (!ranges_) ranges_ = PackRanges(BatchOf(plan_).ranges);
  *launch.mutable_ranges() = *ranges_;
}

// Lost shuffle data is made again only when a task is waiting to read it.
void BatchRun::RedoLostOutputs() {
  for (size_t id = stages_.size(); id-- > 0;) {
    if (is_chore() || standings_[id].waiting.empty()) continue;
    for (const StageId parent : stages_[id].parents) {
      for (Task* task : std::exchange(standings_[parent].lost, {})) {
        if (!std::exchange(task->done, false)) continue;
        ++standings_[parent].unfinished;
        MaybeRequeue(*task);
      }
    }
  }
}

// The one task that may run, if the others have to wait for it. Two copies of a checkpoint that
// signed all lanes at once could each get some, so each stage's first lane is signed on its own.
const BatchRun::Task* BatchRun::Gate() const {
  if (purpose_ != Purpose::kSignLanes) return nullptr;
  for (const std::vector<Task>& tasks : tasks_) {
    if (!tasks.empty() && !tasks.front().done) return &tasks.front();
  }
  return nullptr;
}

std::vector<BatchRun::Task*> BatchRun::Due(StageId id, absl::Time now) {
  const Task* gate = Gate();
  std::vector<Task*> due;
  auto& waiting = standings_[id].waiting;
  for (auto it = waiting.begin(); it != waiting.end();) {
    const auto [time, task] = *it;
    if (gate != nullptr && gate != task) {
      ++it;
    } else if (time <= now) {
      due.push_back(task);
      it = waiting.erase(it);
    } else {
      wake_time_ = std::min(wake_time_, time);
      break;
    }
  }
  std::ranges::sort(due);
  return due;
}

// The tasks that should get a speculative attempt. Two attempts must not both reach an output or
// state, and a second is worth starting only on an executor with nothing else to do.
std::vector<BatchRun::Task*> BatchRun::Stragglers(StageId id, absl::Time now) {
  const Stage& stage = stages_[id];
  if (!context_.options.speculation || stage.has_outputs || stage.state || StageDone(id)) return {};
  Standing& standing = standings_[id];
  if (2 * standing.unfinished > tasks_[id].size()) return {};
  if (now < standing.next_straggler_check) {
    wake_time_ = std::min(wake_time_, standing.next_straggler_check);
    return {};
  }
  standing.next_straggler_check = now + kStragglerCheckPeriod;
  std::vector<std::pair<absl::Duration, int64_t>> times;  // With the sizes.
  for (const Task& task : tasks_[id]) {
    if (task.done && task.output) times.emplace_back(task.output->time_to_finish, task.size);
  }
  if (times.size() < standing.unfinished) return {};
  std::set<ExecutorId> busy;
  for (const auto& [number, attempt] : attempts_) busy.insert(attempt.executor);
  if (busy.size() == context_.executors.size()) return {};

  const auto median = times.begin() + static_cast<ptrdiff_t>((times.size() - 1) / 2);
  std::ranges::nth_element(times, median);
  const auto [usual_time, usual_size] = *median;
  std::vector<Task*> stragglers;
  for (Task& task : tasks_[id]) {
    if (task.done || task.running != 1 || task.retries.any()) continue;
    // A hot partition is not a slow task.
    const int64_t times_larger = std::max<int64_t>(task.size / std::max<int64_t>(usual_size, 1), 1);
    const absl::Duration patience =
        std::max(kMinStragglerTime, usual_time * kStragglerFactor * times_larger);
    if (task.launched + patience <= now) {
      task.avoid = busy;
      stragglers.push_back(&task);
    } else {
      wake_time_ = std::min(wake_time_, task.launched + patience);
    }
  }
  return stragglers;
}

void BatchRun::Start(StageId id, const std::vector<Task*>& tasks, absl::Time now,
                     Launches& launches) {
  if (tasks.empty()) return;
  const Stage& stage = stages_[id];
  const ShuffleMap shuffle = MapShuffle(stage);
  std::vector<std::pair<Task*, proto::Task>> specs;
  std::vector<PlacementRequest> requests;
  specs.reserve(tasks.size());
  requests.reserve(tasks.size());
  for (Task* task : tasks) {
    proto::Task spec = Specify(*task, shuffle);
    if (task->size == 0 && !stage.has_lanes() && !stage.runs_when_empty) {
      MarkDone(*task);
      continue;
    }
    const bool extra = spec.outputs_off() || task->running > 0;
    PlacementRequest& request =
        requests.emplace_back(PlacementRequest{.key = extra ? "" : task->key,
                                               .leader = task->leader,
                                               .size = task->size,
                                               .lane = stage.has_lanes() && !extra,
                                               .reopen = task->retries.any(),
                                               .avoid = task->avoid});
    if (stage.state && purpose_ != Purpose::kCloseLanes) {
      request.pinned = context_.state.homes[task->index];
      const auto load = context_.state.loads.find({id, task->index});
      if (load != context_.state.loads.end() && !is_chore()) *spec.mutable_load() = load->second;
    }
    request.avoid.insert(suspects_.begin(), suspects_.end());
    specs.emplace_back(task, std::move(spec));
  }
  if (specs.empty()) return;
  const std::vector<Assignment> assignments = placement_.Place(id, requests, context_.executors);
  for (size_t i = 0; i < specs.size(); ++i) {
    auto& [task, spec] = specs[i];
    spec.set_size(task->size);
    spec.set_attempt(assignments[i].attempt);
    spec.set_lane_sequence(assignments[i].lane_sequence);
    attempts_[spec.attempt()] = {task, assignments[i].executor};
    ++task->running;
    task->launched = now;
    *launches[assignments[i].executor].add_tasks() = std::move(spec);
  }
}

// Buckets are listed in the order of the tasks that wrote them, wherever and whenever those ran.
ShuffleMap BatchRun::MapShuffle(const Stage& stage) const {
  ShuffleMap map;
  for (const StageId parent : stage.parents) {
    for (const Task& writer : tasks_[parent]) {
      if (!writer.output) continue;
      const proto::TaskResult& result = writer.output->result;
      for (const proto::TaskResult::Shuffle& written : result.shuffles()) {
        if (written.shuffle() == stage.shuffle)
          map.Add(result.attempt(), writer.output->address, written);
      }
    }
  }
  return map;
}

proto::Task BatchRun::Specify(Task& task, const ShuffleMap& shuffle) const {
  proto::Task spec;
  spec.set_stage(task.stage);
  spec.set_index(task.index);
  spec.set_chore(ChoreOf(purpose_));
  spec.set_outputs_off(task.output || purpose_ == Purpose::kReplay);
  for (const uint32_t index : task.slices) {
    const proto::Slice& slice = *spec.add_slices() = plan_.slices(static_cast<int>(index));
    proto::Task::Holders& holders = *spec.add_holders();
    if (!slice.has_block()) continue;
    for (const std::string& address : HoldersOf(slice)) holders.add_addresses(address);
  }
  if (stages_[task.stage].input) return spec;
  *spec.mutable_buckets() = shuffle.Pack(task.index);
  const auto& sizes = spec.buckets().sizes();
  task.size = static_cast<int64_t>(std::reduce(sizes.begin(), sizes.end()));
  return spec;
}

void BatchRun::OnResult(const proto::TaskResult& result, absl::Time now) {
  const auto entry = attempts_.extract(result.attempt());
  if (entry.empty()) return;
  const Attempt& attempt = entry.mapped();
  Task& task = *attempt.task;
  --task.running;
  if (task.done) return;
  if (result.code() != 0) return OnFailure(task, attempt, result, now);
  const proto::Ready& executor = context_.executors.at(attempt.executor);
  proto::TaskResult latest = result;
  if (task.output) {
    // It has run again with its outputs off, and so has not heard from them.
    *latest.mutable_markers() = task.output->result.markers();
    latest.set_bad_rows(task.output->result.bad_rows());
  }
  task.output = {attempt.executor,  executor.host(),     executor.address(),
                 std::move(latest), now - task.launched, IsLocal(executor, task.leader)};
  MarkDone(task);
  if (task.running == 0) return;
  for (const auto& [number, slower] : attempts_) {
    if (slower.task == &task) suspects_.insert(slower.executor);
  }
}

void BatchRun::OnFailure(Task& task, const Attempt& attempt, const proto::TaskResult& result,
                         absl::Time now) {
  task.error = result.error();
  const absl::Status verdict = task.retries.Fail(
      {static_cast<Code>(result.code()), result.error()}, context_.options.retries, now,
      fmt::format("batch {}: a task of {}", plan_.batch(), stages_[task.stage].name));
  if (!verdict.ok()) return GiveUp(task, verdict);
  MaybeRequeue(task);
  // The trouble may be the executor's own, such as its disk or its route to a broker.
  task.avoid = {attempt.executor};

  if (result.unreachable().empty()) return;
  task.avoid.clear();
  for (std::vector<Task>& tasks : tasks_) {
    for (Task& writer : tasks) {
      if (!writer.output || writer.output->address != result.unreachable()) continue;
      MarkLost(writer);
      suspects_.insert(writer.output->executor);
    }
  }
}

void BatchRun::OnExecutorLost(ExecutorId id) {
  sent_outline_.erase(id);
  sent_ranges_.erase(id);
  for (auto it = attempts_.begin(); it != attempts_.end();) {
    if (it->second.executor != id) {
      ++it;
      continue;
    }
    Task& task = *it->second.task;
    it = attempts_.erase(it);
    --task.running;
    MaybeRequeue(task);
    if (!task.done) task.error = "its executor was lost";
    if (!task.done && ++task.losses >= kMaxLosses) {
      GiveUp(task, Error(Code::kAborted,
                         "{} executors were lost while they had it; see their logs for a crash or "
                         "a lack of memory",
                         kMaxLosses));
    }
  }
  for (std::vector<Task>& tasks : tasks_) {
    for (Task& task : tasks) {
      if (task.output && task.output->executor == id) MarkLost(task);
    }
  }
}

void BatchRun::GiveUp(const Task& task, const absl::Status& why) {
  status_.Update(Error(Code::kAborted, "batch {} failed in a task of {}: {}", plan_.batch(),
                       stages_[task.stage].name, why));
}

}  // namespace weir::driver
