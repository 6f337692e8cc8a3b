#include "driver/scheduler/batch_run.h"

#include <algorithm>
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

// Whether some of the task's shuffle data stayed on its executor.
bool LeftBuckets(const proto::TaskResult& result) {
  return std::ranges::any_of(result.shuffles(),
                             [](const auto& written) { return written.buckets().empty(); });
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
      tasks_(stages_.size()) {
  for (StageId id = 0; id < stages_.size(); ++id) {
    const Stage& stage = stages_[id];
    if (is_chore() && !stage.has_lanes()) continue;
    if (purpose_ == Purpose::kReplay && !stage.feeds_state) continue;
    if (stage.input) {
      tasks_[id] = InputTasks(id, view);
      continue;
    }
    for (uint32_t index = 0; index < stage.width; ++index) {
      tasks_[id].push_back({.stage = id, .index = index, .key = std::to_string(index)});
    }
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

bool BatchRun::StageDone(StageId id) const { return std::ranges::all_of(tasks_[id], &Task::done); }

bool BatchRun::done() const {
  return started() && std::ranges::all_of(tasks_, [](const std::vector<Task>& tasks) {
           return std::ranges::all_of(tasks, &Task::done);
         });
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
  for (auto& [executor, launch] : launches) {
    if (sent_plan_.insert(executor).second) *launch.mutable_plan() = plan_;
  }
  return launches;
}

// Lost shuffle data is made again only when a task is waiting to read it.
void BatchRun::RedoLostOutputs() {
  for (size_t id = stages_.size(); id-- > 0;) {
    if (is_chore() || std::ranges::none_of(tasks_[id], &Task::waiting)) continue;
    for (const StageId parent : stages_[id].parents) {
      for (Task& task : tasks_[parent]) {
        if (task.output && task.output->lost && LeftBuckets(task.output->result)) task.done = false;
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
  for (Task& task : tasks_[id]) {
    if (!task.waiting() || (gate != nullptr && gate != &task)) continue;
    if (task.retries.retry_at() <= now) {
      due.push_back(&task);
    } else {
      wake_time_ = std::min(wake_time_, task.retries.retry_at());
    }
  }
  return due;
}

// The tasks that should get a speculative attempt. Two attempts must not both reach an output or
// state, and a second is worth starting only on an executor with nothing else to do.
std::vector<BatchRun::Task*> BatchRun::Stragglers(StageId id, absl::Time now) {
  const Stage& stage = stages_[id];
  if (!context_.options.speculation || stage.has_outputs || stage.state || StageDone(id)) return {};
  std::vector<std::pair<absl::Duration, int64_t>> times;  // With the sizes.
  size_t unfinished = 0;
  for (const Task& task : tasks_[id]) {
    if (!task.done) ++unfinished;
    if (task.done && task.output) times.emplace_back(task.output->time_to_finish, task.size);
  }
  if (times.size() < unfinished) return {};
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
  const Stage& stage = stages_[id];
  std::vector<std::pair<Task*, proto::Task>> specs;
  std::vector<PlacementRequest> requests;
  for (Task* task : tasks) {
    proto::Task spec = Specify(*task);
    if (task->size == 0 && !stage.has_lanes() && !stage.runs_when_empty) {
      task->done = true;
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
proto::Task BatchRun::Specify(Task& task) const {
  proto::Task spec;
  spec.set_stage(task.stage);
  spec.set_index(task.index);
  spec.set_chore(ChoreOf(purpose_));
  spec.set_outputs_off(task.output || purpose_ == Purpose::kReplay);
  spec.mutable_slices()->Add(task.slices.begin(), task.slices.end());
  const Stage& stage = stages_[task.stage];
  for (const uint32_t index : task.slices) {
    proto::Task::Holders& holders = *spec.add_holders();
    const proto::Slice& slice = plan_.slices(static_cast<int>(index));
    if (!slice.has_block()) continue;
    for (const std::string& address : HoldersOf(slice)) holders.add_addresses(address);
  }
  if (stage.input) return spec;

  task.size = 0;
  for (const StageId parent : stage.parents) {
    for (const Task& writer : tasks_[parent]) {
      if (!writer.output) continue;
      for (const proto::TaskResult::Shuffle& written : writer.output->result.shuffles()) {
        if (written.shuffle() != stage.shuffle) continue;
        const uint64_t size = written.bucket_sizes(static_cast<int>(task.index));
        if (size == 0) continue;
        proto::BucketLocation& bucket = *spec.add_buckets();
        bucket.set_size(size);
        task.size += static_cast<int64_t>(size);
        if (!written.buckets().empty()) {
          bucket.set_data(written.buckets(static_cast<int>(task.index)));
          continue;
        }
        bucket.mutable_id()->set_attempt(writer.output->result.attempt());
        bucket.mutable_id()->set_shuffle(stage.shuffle);
        bucket.mutable_id()->set_partition(task.index);
        bucket.set_address(writer.output->address);
      }
    }
  }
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
  task.done = true;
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
  // The trouble may be the executor's own, such as its disk or its route to a broker.
  task.avoid = {attempt.executor};

  if (result.unreachable().empty()) return;
  task.avoid.clear();
  for (std::vector<Task>& tasks : tasks_) {
    for (Task& writer : tasks) {
      if (!writer.output || writer.output->address != result.unreachable()) continue;
      writer.output->lost = true;
      suspects_.insert(writer.output->executor);
    }
  }
}

void BatchRun::OnExecutorLost(ExecutorId id) {
  sent_plan_.erase(id);
  for (auto it = attempts_.begin(); it != attempts_.end();) {
    if (it->second.executor != id) {
      ++it;
      continue;
    }
    Task& task = *it->second.task;
    it = attempts_.erase(it);
    --task.running;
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
      if (task.output && task.output->executor == id) task.output->lost = true;
    }
  }
}

void BatchRun::GiveUp(const Task& task, const absl::Status& why) {
  status_.Update(Error(Code::kAborted, "batch {} failed in a task of {}: {}", plan_.batch(),
                       stages_[task.stage].name, why));
}

}  // namespace weir::driver
