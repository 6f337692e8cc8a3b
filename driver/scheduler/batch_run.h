#ifndef WEIR_DRIVER_SCHEDULER_BATCH_RUN_H_
#define WEIR_DRIVER_SCHEDULER_BATCH_RUN_H_

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "common/launch.h"
#include "common/topology.h"
#include "driver/input/partition_view.h"
#include "driver/scheduler/locations.h"
#include "driver/scheduler/placement.h"
#include "driver/scheduler/retries.h"
#include "driver/scheduler/task_report.h"
#include "proto/messages.pb.h"
#include "weir/batch.h"

namespace weir::driver {

// The tasks of one batch, from the first launch to the last result: their order, their retries,
// and the shuffle data between them. It reads no clock and sends nothing.
//
// Launch() is called after every result, so neither it nor OnResult() may look at every task.
class BatchRun {
 public:
  using Launches = std::map<ExecutorId, proto::Launch>;

  enum class Purpose : uint8_t {
    kBatch,
    kReplay,  // It has committed, and runs again with its outputs off to bring state up to date.
    // The rest are chores, which run no operators.
    kCheckLanes,
    kSignLanes,
    kCloseLanes,
    kIdleLanes,  // In place of an empty batch.
  };

  // The flags of the same names.
  struct Options {
    bool speculation = false;
    RetryLimits retries;
  };

  // What it reads and others keep up to date.
  struct Context {
    Options options;
    const Topology& topology;
    const Executors& executors;
    const BlockHolders& block_holders;
    const StateLocations& state;
  };

  // `placement`, and all that `context` refers to, must outlive it.
  BatchRun(const Context& context, Placement& placement, proto::BatchPlan plan,
           const InputView& view, Purpose purpose = Purpose::kBatch);

  Purpose purpose() const { return purpose_; }
  bool is_chore() const { return purpose_ >= Purpose::kCheckLanes; }

  // Starts every task that can start. There must be an executor, and each state must have its
  // homes.
  Launches Launch(absl::Time now);

  // Ignores a result that is repeated, or no longer wanted.
  void OnResult(const proto::TaskResult& result, absl::Time now);

  // Call before the executor is taken out of the context.
  void OnExecutorLost(ExecutorId id);

  // When Launch() may have more to start, even if nothing happens until then.
  absl::Time wake_time() const { return wake_time_; }

  // An error once a task has run out of attempts.
  const absl::Status& status() const { return status_; }
  bool started() const { return first_launch_.has_value(); }
  bool done() const;

  // Once it is done: for each of the plan's slices, the result, or null if no task had to read it.
  std::vector<const proto::SliceResult*> SliceResults() const;

  // Once it is done: what its tasks found in their lanes, or left there.
  std::vector<proto::Marker> Markers() const;

  // The report's id and times, as they are so far.
  BatchReport Timing(absl::Time now) const;

  // Those that have had something to do.
  std::vector<TaskReport> Tasks(absl::Time now) const;

  // Once it is done: the offsets that it read, and the most shuffle data that one executor held.
  int64_t InputOffsets() const;
  int64_t PeakShuffleBytes() const;
  // Once it is done: how long the tasks that could have been folded worked on their records.
  absl::Duration FoldableWork() const;

  // Call once, when it is done. Tells the placement how long its tasks took.
  BatchReport Finish(absl::Time now);

 private:
  struct Output {
    ExecutorId executor;
    std::string host;
    std::string address;
    proto::TaskResult result;
    absl::Duration time_to_finish;
    bool local = false;
  };

  struct Task {
    StageId stage = 0;
    uint32_t index = 0;
    std::vector<uint32_t> slices{};
    std::string key{};
    std::vector<std::string> leader{};

    bool done = false;
    int running = 0;
    int64_t size = 0;
    absl::Time launched{};
    std::optional<Output> output{};  // Of its last success.

    Retries retries{};
    int losses = 0;
    std::string error{};  // Of its last failure.
    std::set<ExecutorId> avoid{};
  };

  // How one stage's tasks stand.
  struct Standing {
    size_t unfinished = 0;
    // Those of them with no attempt running, by when the next may start.
    std::set<std::pair<absl::Time, Task*>> waiting;
    std::set<Task*> lost;  // Those whose shuffle data is out of reach.
    absl::Time next_straggler_check = absl::InfinitePast();
  };

  struct Attempt {
    Task* task;
    ExecutorId executor;
  };

  std::vector<Task> InputTasks(StageId id, const InputView& view) const;
  bool StageDone(StageId id) const { return standings_[id].unfinished == 0; }
  void MarkDone(Task& task);
  void MarkLost(Task& task);
  void MaybeRequeue(Task& task);
  void RedoLostOutputs();
  const Task* Gate() const;
  std::vector<Task*> Due(StageId id, absl::Time now);
  std::vector<Task*> Stragglers(StageId id, absl::Time now);
  void Start(StageId id, const std::vector<Task*>& tasks, absl::Time now, Launches& launches);
  void AddPlan(ExecutorId executor, proto::Launch& launch);
  ShuffleMap MapShuffle(const Stage& stage) const;
  proto::Task Specify(Task& task, const ShuffleMap& shuffle) const;
  void OnFailure(Task& task, const Attempt& attempt, const proto::TaskResult& result,
                 absl::Time now);
  std::vector<std::string> HoldersOf(const proto::Slice& slice) const;
  void GiveUp(const Task& task, const absl::Status& why);

  const Context context_;
  Placement& placement_;
  const std::vector<Stage>& stages_;
  const proto::BatchPlan plan_;
  const Purpose purpose_;
  std::vector<std::vector<Task>> tasks_;  // By stage. Never resized, so pointers stay good.
  std::vector<Standing> standings_;       // By stage.
  std::map<int64_t, Attempt> attempts_;   // Those still running.
  const proto::BatchPlan outline_;        // What every executor needs of the plan.
  std::optional<proto::Ranges> ranges_;   // Once one has needed them.
  std::set<ExecutorId> sent_outline_;
  std::set<ExecutorId> sent_ranges_;
  // Those out of a peer's reach, or stuck on a task that a speculative attempt has done.
  std::set<ExecutorId> suspects_;
  std::optional<absl::Time> first_launch_;
  absl::Time wake_time_ = absl::InfiniteFuture();
  absl::Status status_;
};

}  // namespace weir::driver

#endif  // WEIR_DRIVER_SCHEDULER_BATCH_RUN_H_
