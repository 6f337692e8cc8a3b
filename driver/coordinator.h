// The driver's logic as a state machine: events in, commands out. It has no thread, clock, socket
// or file, so a simulation can take it through any order of events.

#ifndef WEIR_DRIVER_COORDINATOR_H_
#define WEIR_DRIVER_COORDINATOR_H_

#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "common/topology.h"
#include "driver/batch_clock.h"
#include "driver/checkpoint/job_progress.h"
#include "driver/input/deleted_topics.h"
#include "driver/input/event_time_warnings.h"
#include "driver/input/offset_planner.h"
#include "driver/input/partition_view.h"
#include "driver/rate/rate_controller.h"
#include "driver/scheduler/batch_run.h"
#include "driver/scheduler/lane_fold.h"
#include "driver/scheduler/receiver_tracker.h"
#include "driver/scheduler/staged_commits.h"
#include "driver/scheduler/state_keeper.h"
#include "proto/messages.pb.h"

namespace weir::driver {

namespace command {

// Look at the inputs, and answer with OnInputs().
struct QueryInputs {};
// Make the entry durable, and answer with OnDurable() before any other call. A commit may be
// answered at once, if it is durable before the next launch, Rest, Exit, Publish or TrimBlockLog
// takes effect.
struct Append {
  proto::LogEntry entry;
};
struct Send {
  ExecutorId executor;
  proto::ToExecutor message;
};
// End the executor's session. The coordinator has forgotten it already.
struct Dismiss {
  ExecutorId executor;
};
// Remove the other blocks from the block log.
struct TrimBlockLog {
  std::function<bool(const proto::BlockId&)> needed;
  bool more_may_come = false;
};
// Remove the other files from the state folder.
struct TrimState {
  std::function<bool(const std::string&)> needed;
};
// Have the two-phase outputs commit these, and answer with OnStagedCommitted() at any later time.
struct CommitStaged : StagedRows {};
// A tick has passed with nothing to do, and so has no batch.
struct Rest {};
// Put the committed batch on the listener bus.
struct Publish {
  BatchReport report;
  std::vector<TaskReport> tasks;  // Only under --http.
  std::string late_example{};     // The same.
};
// The last command.
struct Exit {
  absl::Status status;
};

}  // namespace command

using Command = std::variant<command::QueryInputs, command::Append, command::Send, command::Dismiss,
                             command::TrimBlockLog, command::TrimState, command::CommitStaged,
                             command::Rest, command::Publish, command::Exit>;

// Takes one batch at a time through query, plan, run and commit. After any event, and at
// wake_time(), call Next() and carry out its commands in order until it has none. Loop does that.
//
// Before its first batch it claims the outputs: it checks every lane against the checkpoint, logs
// that this run exists, and signs the lanes. A copy of the checkpoint then fails that check.
class Coordinator {
 public:
  // driver/options.h makes these from the flags.
  struct Options {
    RateLimits rates;
    int64_t shuffle_mb = 0;
    BatchRun::Options tasks;
    absl::Duration locality_wait;
    ReceiverTracker::Options receivers;
    StateKeeper::Options state;
    int min_executors = 1;
    bool drain = false;
    bool close_windows = false;
    bool report_tasks = false;
    bool rests = false;  // Whether to leave out batches that would change nothing.
  };

  // The other references must outlive it. It only reads the controller, which the listener bus
  // feeds. `first_sequence` is from DrawFirstSequence().
  Coordinator(const Options& options, const Topology& topology, const RateController& controller,
              JobProgress progress, Epoch epoch, int64_t first_sequence);

  void OnInputs(InputView view, absl::Time now, const TopicCensus& census = {});
  void OnDurable();
  void OnStagedCommitted(const absl::Status& status, absl::Time now) {
    staged_.OnCommitted(status, now);
  }
  void OnExecutorJoined(ExecutorId id, const proto::Ready& executor);
  void OnExecutorLost(ExecutorId id);
  void OnMessage(ExecutorId id, const proto::ToDriver& message, absl::Time now);
  // Finish and commit the running batch, and any blocks, save the state, and exit.
  void OnStop() { stopping_ = told_to_stop_ = true; }

  std::optional<Command> Next(absl::Time now);
  absl::Time wake_time() const;

  // As far as it has been told that it is durable.
  const JobProgress& progress() const { return progress_; }

  // For showing how the job stands. The run is null between batches.
  const InputView& view() const { return view_; }
  const RateLimits& rates() const { return options_.rates; }
  const ShuffleLimit& shuffle_limit() const { return shuffle_limit_; }
  const std::string& watermark_held_by() const { return watermark_held_by_; }
  const Executors& executors() const { return executors_; }
  const ReceiverTracker& receiver_tracker() const { return receiver_tracker_; }
  const StateKeeper& state_keeper() const { return keeper_; }
  const BatchRun* run() const { return run_ ? &*run_ : nullptr; }
  bool is_leaving(ExecutorId id) const { return leaving_.contains(id); }

 private:
  enum class Phase : uint8_t { kIdle, kQuerying, kRunning, kClosing, kExited };

  void Receive(absl::Time now);
  void BetweenBatches(absl::Time now);
  void WindDown(absl::Time now);
  void StartSnapshot(absl::Time now);
  void DismissLeavers();
  void Plan(proto::BatchPlan plan);
  bool ChangesNothing(proto::BatchPlan plan) const;
  void StartRun();
  void StartRun(proto::BatchPlan plan, BatchRun::Purpose purpose);
  void StartChore(BatchRun::Purpose purpose);
  void StartOver();
  void Run(absl::Time now);
  void FinishRun(absl::Time now);
  proto::LogEntry RunEntry() const;
  proto::LogEntry CommitEntry(absl::Time now);
  bool AwaitsReleases(absl::Time now);
  void Release();
  void Append(proto::LogEntry entry);
  void Send(ExecutorId executor, proto::ToExecutor message);
  void Exit(absl::Status status);

  const Options options_;
  const Topology& topology_;
  const Epoch epoch_;
  const int64_t first_sequence_;
  JobProgress progress_;
  BatchClock clock_;
  OffsetPlanner planner_;
  ShuffleLimit shuffle_limit_;
  LaneFold fold_;
  Executors executors_;
  Placement placement_;
  InputView view_;
  TopicCensus census_;  // What has not gone into a plan yet.
  absl::Time queried_;  // When the view was taken.
  ReceiverTracker receiver_tracker_;
  StateKeeper keeper_;
  StagedCommits staged_;
  EventTimeWarnings warnings_;
  std::string watermark_held_by_;  // As of the last plan.

  Phase phase_ = Phase::kIdle;
  std::optional<BatchRun::Purpose> claim_;  // The next step of claiming the outputs.
  std::deque<Command> commands_;
  proto::LogEntry appending_;
  std::optional<BatchRun> run_;
  std::optional<command::Publish> finished_;
  std::set<ExecutorId> leaving_;
  std::set<ExecutorId> releasing_;  // Those yet to confirm that they have left an abandoned run.
  std::optional<absl::Time> release_deadline_;
  std::optional<int64_t> first_tick_ms_;
  bool had_enough_executors_ = false;
  bool stopping_ = false;  // Also once --drain is done.
  bool told_to_stop_ = false;
  bool had_last_batch_ = false;
};

}  // namespace weir::driver

#endif  // WEIR_DRIVER_COORDINATOR_H_
