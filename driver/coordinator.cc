#include "driver/coordinator.h"

#include <algorithm>
#include <utility>

#include "common/log.h"
#include "driver/input/watermark.h"
#include "driver/scheduler/lane_history.h"

namespace weir::driver {
namespace {

// Several times what opening a lane takes. Past it, a task that is shut out is simply tried again.
constexpr absl::Duration kReleaseLimit = absl::Seconds(3);

bool HasLanes(const Topology& topology) {
  return std::ranges::any_of(topology.stages(), &Stage::has_lanes);
}

// The batch clock never goes back, so it all but stands still until the driver's has caught up.
void WarnIfClockIsBehind(const proto::BatchPlan& plan, absl::Duration interval) {
  const absl::Duration behind = absl::Milliseconds(plan.since_ms() - plan.time_ms());
  if (behind < interval + absl::Seconds(10)) return;
  LogWarning(
      "this driver's clock is {} behind an earlier driver's; for that long, no window, timer or "
      "timeout by the batch clock comes due, and no partition becomes idle; if this clock is the "
      "wrong one, set it and restart the driver",
      absl::Trunc(behind, absl::Seconds(1)));
}

}  // namespace

Coordinator::Coordinator(const Options& options, const Topology& topology,
                         const RateController& controller, JobProgress progress, Epoch epoch,
                         int64_t first_sequence)
    : options_(options),
      topology_(topology),
      epoch_(epoch),
      first_sequence_(first_sequence),
      progress_(std::move(progress)),
      clock_(options.rates.batch_interval),
      planner_(options_.rates, controller, topology),
      shuffle_limit_(options.shuffle_mb),
      placement_(options.locality_wait, first_sequence),
      receiver_tracker_(options.receivers, topology, executors_, progress_, view_, controller,
                        shuffle_limit_, epoch),
      keeper_(options.state, topology, executors_, progress_, epoch),
      staged_(progress_, options.tasks.retries),
      warnings_(topology) {
  if (options.state.durable && HasLanes(topology)) claim_ = BatchRun::Purpose::kCheckLanes;
  // A snapshot that failed, as on a full disk, has left files in the room that the next one needs.
  if (options.state.durable && !topology.states().empty())
    commands_.emplace_back(command::TrimState{keeper_.FileFilter()});
}

std::optional<Command> Coordinator::Next(absl::Time now) {
  if (commands_.empty() && phase_ != Phase::kExited) Receive(now);
  if (commands_.empty() && phase_ == Phase::kIdle) BetweenBatches(now);
  if (commands_.empty() && (phase_ == Phase::kRunning || phase_ == Phase::kClosing)) Run(now);
  if (commands_.empty()) return std::nullopt;
  Command command = std::move(commands_.front());
  commands_.pop_front();
  return command;
}

absl::Time Coordinator::wake_time() const {
  absl::Time wake = absl::InfiniteFuture();
  if (phase_ == Phase::kIdle && !stopping_ && !keeper_.HoldsBatches(leaving_)) wake = clock_.next();
  if (run_ && !executors_.empty()) wake = release_deadline_.value_or(run_->wake_time());
  return std::min({wake, receiver_tracker_.wake_time(), staged_.wake_time()});
}

// Goes on whatever the batch is doing.
void Coordinator::Receive(absl::Time now) {
  if (std::optional<proto::LogEntry> entry = receiver_tracker_.TakeUnlogged())
    return Append(*std::move(entry));
  if (std::optional<proto::LogEntry> entry = keeper_.TakeUnlogged())
    return Append(*std::move(entry));
  if (std::optional<proto::LogEntry> entry = staged_.TakeUnlogged())
    return Append(*std::move(entry));
  if (!staged_.status().ok()) return Exit(staged_.status());
  if (std::optional<StagedRows> rows = staged_.TakeDue(now))
    commands_.emplace_back(command::CommitStaged{*std::move(rows)});
  if (!receiver_tracker_.status().ok()) return Exit(receiver_tracker_.status());
  if (!keeper_.status().ok()) return Exit(keeper_.status());
  if (!had_enough_executors_) return;
  if (stopping_) receiver_tracker_.Finish();
  for (auto& [executor, orders] : receiver_tracker_.Steer(leaving_, now)) {
    proto::ToExecutor message;
    *message.mutable_orders() = std::move(orders);
    Send(executor, std::move(message));
  }
}

void Coordinator::BetweenBatches(absl::Time now) {
  // A receiver may need a batch to make room for its last block.
  if (stopping_ && !receiver_tracker_.has_waiting_blocks()) {
    if (!receiver_tracker_.receiving()) WindDown(now);
    return;
  }
  if (keeper_.SnapshotIsDue(leaving_, now)) StartSnapshot(now);
  keeper_.Rebalance(leaving_);
  DismissLeavers();
  if (keeper_.HoldsBatches(leaving_) || (now < clock_.next() && !stopping_)) return;
  phase_ = Phase::kQuerying;
  commands_.emplace_back(command::QueryInputs());
}

// The steps of a clean stop, one for each call. A step that is left out is the next run's to do.
void Coordinator::WindDown(absl::Time now) {
  if (progress_.unfinished() != nullptr) return Exit(absl::OkStatus());
  if (keeper_.next_replay() != nullptr) return StartRun();
  // This one is empty, and lets the watermark catch up with the last that was not.
  if (!had_last_batch_ && topology_.HasOpenWindows(progress_.clock_ms()) && !executors_.empty() &&
      progress_.committed_batch() > BatchId()) {
    if (claim_) return StartRun();
    proto::BatchPlan plan;
    plan.set_batch((progress_.committed_batch() + 1).value());
    plan.set_time_ms(absl::ToUnixMillis(clock_.Take(now)));
    plan.set_close_windows(options_.close_windows || !options_.state.durable);
    had_last_batch_ = true;
    return Plan(std::move(plan));
  }
  if (keeper_.has_batches_since_snapshot()) return StartSnapshot(now);
  if (progress_.has_staged()) return;
  if (!HasLanes(topology_) || !progress_.lanes_open()) return Exit(absl::OkStatus());
  StartChore(BatchRun::Purpose::kCloseLanes);
  phase_ = Phase::kClosing;
}

void Coordinator::StartSnapshot(absl::Time now) {
  for (auto& [executor, order] : keeper_.StartSnapshot(now)) {
    proto::ToExecutor message;
    *message.mutable_snapshot() = std::move(order);
    Send(executor, std::move(message));
  }
}

void Coordinator::DismissLeavers() {
  for (const ExecutorId id : std::set(leaving_)) {
    if (receiver_tracker_.DependsOn(id) || keeper_.DependsOn(id)) continue;
    OnExecutorLost(id);
    commands_.emplace_back(command::Dismiss{id});
  }
}

void Coordinator::OnInputs(InputView view, absl::Time now, const TopicCensus& census) {
  view_ = std::move(view);
  queried_ = now;
  for (const auto& [topic, exists] : census) census_[topic] = exists;
  if (const proto::BatchPlan* replay = progress_.unfinished()) {
    LogInfo("batch {} was not committed, and runs again", replay->batch());
    if (now - absl::FromUnixMillis(replay->time_ms()) > absl::Hours(24)) {
      LogWarning("it is over a day old; a Kafka sink whose markers have expired will repeat it");
    }
  }
  if (progress_.unfinished() != nullptr || keeper_.next_replay() != nullptr) return StartRun();
  // A copy of the checkpoint plans the same id at the same tick, so a plan made before the claim
  // could be mistaken for the copy's. A new job has no such rival yet, and its starts to store.
  if (claim_ && progress_.committed_batch() > BatchId()) return StartRun();
  proto::BatchPlan plan =
      planner_.Plan(progress_, view_, clock_.Take(now), shuffle_limit_.allowance());
  NoteMissingTopics(progress_, view_, std::exchange(census_, {}),
                    options_.tasks.retries.outage_limit, plan);
  receiver_tracker_.Allocate(planner_.is_loading(), plan);
  if (!options_.rests || !ChangesNothing(plan)) return Plan(std::move(plan));
  commands_.emplace_back(command::Rest());
  keeper_.OnRest();
  receiver_tracker_.OnChange();  // Their orders follow the view, and no entry will renew them.
  phase_ = HasLanes(topology_) ? Phase::kRunning : Phase::kIdle;
  // A file sink publishes its files as they come of age.
  if (HasLanes(topology_)) StartChore(BatchRun::Purpose::kIdleLanes);
}

// Partitions become idle by the clock of the plans. If that would move the watermark, a batch has
// to move the clock first.
bool Coordinator::ChangesNothing(proto::BatchPlan plan) const {
  if (!plan.slices().empty() || !plan.discovered().empty() || !plan.topic_news().empty() ||
      !first_tick_ms_ || claim_ || !topology_.CanRest()) {
    return false;
  }
  plan.set_since_ms(std::max(plan.time_ms(), progress_.clock_ms()));
  SetWatermark(topology_, progress_, view_, {options_.drain, *first_tick_ms_}, plan);
  return !plan.has_watermark_ms() || plan.watermark_ms() == progress_.watermark_ms();
}

void Coordinator::Plan(proto::BatchPlan plan) {
  const int64_t interval = absl::ToInt64Milliseconds(options_.rates.batch_interval);
  plan.set_since_ms(progress_.clock_ms() != 0 ? progress_.clock_ms() : plan.time_ms() - interval);
  if (progress_.folds_lanes()) fold_.Apply(topology_, plan);
  if (!first_tick_ms_) {
    first_tick_ms_ = plan.time_ms();
    if (!topology_.states().empty()) WarnIfClockIsBehind(plan, options_.rates.batch_interval);
  }
  Idleness idleness =
      SetWatermark(topology_, progress_, view_, {options_.drain, *first_tick_ms_}, plan);
  warnings_.OnPlanned(plan, idleness);
  watermark_held_by_ = std::move(idleness.held_by);
  proto::LogEntry entry;
  *entry.mutable_plan() = std::move(plan);
  Append(std::move(entry));
}

// Runs what has to come before a new plan, if anything does.
void Coordinator::StartRun() {
  phase_ = Phase::kRunning;
  if (const proto::BatchPlan* replay = keeper_.next_replay()) {
    StartRun(*replay, BatchRun::Purpose::kReplay);
  } else if (claim_) {
    StartChore(*claim_);
  } else if (progress_.unfinished() != nullptr) {
    StartRun(*progress_.unfinished(), BatchRun::Purpose::kBatch);
  } else {
    run_.reset();
    phase_ = Phase::kIdle;
  }
}

void Coordinator::StartRun(proto::BatchPlan plan, BatchRun::Purpose purpose) {
  const BatchRun::Context context{options_.tasks, topology_, executors_,
                                  receiver_tracker_.block_holders(), keeper_.locations()};
  run_.emplace(context, placement_, std::move(plan), view_, purpose);
}

// A chore goes by the id of the next batch to commit, and by its time if it has one yet.
void Coordinator::StartChore(BatchRun::Purpose purpose) {
  proto::BatchPlan next;
  next.set_batch((progress_.committed_batch() + 1).value());
  next.set_time_ms(progress_.unfinished() != nullptr ? progress_.unfinished()->time_ms()
                                                     : absl::ToUnixMillis(queried_));
  StartRun(std::move(next), purpose);
}

void Coordinator::Append(proto::LogEntry entry) {
  appending_ = entry;
  commands_.emplace_back(command::Append{std::move(entry)});
}

void Coordinator::OnDurable() {
  if (absl::Status status = progress_.Apply(appending_); !status.ok())
    return Exit(std::move(status));
  if (appending_.has_received() || appending_.has_staged_committed()) return;
  const auto trim_blocks = [this] {
    commands_.emplace_back(command::TrimBlockLog{receiver_tracker_.LoggedBlockFilter(),
                                                 receiver_tracker_.has_receivers()});
  };
  if (appending_.has_run()) {
    claim_ = BatchRun::Purpose::kSignLanes;
    return StartRun();
  }
  if (appending_.has_snapshot()) {
    commands_.emplace_back(command::TrimState{keeper_.FileFilter()});
    return trim_blocks();
  }
  receiver_tracker_.OnChange();
  if (appending_.has_plan()) return StartRun();
  phase_ = Phase::kIdle;
  if (!finished_) return;
  commands_.emplace_back(*std::exchange(finished_, std::nullopt));
  trim_blocks();
  if (options_.drain && CaughtUp(progress_, view_) && receiver_tracker_.exhausted())
    stopping_ = true;
}

void Coordinator::Run(absl::Time now) {
  if (!run_) return;
  BatchRun& run = *run_;
  if (!run.status().ok()) return Exit(run.status());
  const bool closing = phase_ == Phase::kClosing;
  if (!run.done()) {
    if (executors_.empty() || !had_enough_executors_) {
      DismissLeavers();
      if (!told_to_stop_ || (run.started() && !run.is_chore())) return;
      if (closing) LogWarning("no executor is left to close the outputs; the next run will");
      return Exit(absl::OkStatus());
    }
    if (AwaitsReleases(now)) return;
    if (!closing) keeper_.Settle(leaving_);
    for (auto& [executor, launch] : run.Launch(now)) {
      AddLaneHistory(topology_, progress_, options_.state.durable, launch);
      proto::ToExecutor message;
      *message.mutable_launch() = std::move(launch);
      Send(executor, std::move(message));
    }
    if (!run.done()) return;
  }
  FinishRun(now);
}

void Coordinator::FinishRun(absl::Time now) {
  Release();
  switch (run_->purpose()) {
    case BatchRun::Purpose::kReplay:
      keeper_.OnReplayed(run_->SliceResults());
      placement_.ReopenLanes();
      return StartRun();
    case BatchRun::Purpose::kSignLanes:
      claim_.reset();
      return StartRun();
    case BatchRun::Purpose::kIdleLanes:
      return StartRun();
    case BatchRun::Purpose::kCheckLanes:
      Append(RunEntry());
      break;
    case BatchRun::Purpose::kCloseLanes: {
      proto::LogEntry entry;
      entry.mutable_lanes_closed();
      Append(std::move(entry));
      break;
    }
    case BatchRun::Purpose::kBatch:
      Append(CommitEntry(now));
      break;
  }
  run_.reset();
}

// The lanes have passed their check, so from here on they are held to what they showed.
proto::LogEntry Coordinator::RunEntry() const {
  proto::LogEntry entry;
  entry.mutable_run()->set_epoch(epoch_.value());
  entry.mutable_run()->set_first_sequence(first_sequence_);
  for (const proto::Marker& marker : run_->Markers()) {
    if (BatchId(marker.batch()) <= progress_.committed_batch()) *entry.add_markers() = marker;
  }
  return entry;
}

proto::LogEntry Coordinator::CommitEntry(absl::Time now) {
  const std::vector<const proto::SliceResult*> results = run_->SliceResults();
  finished_ = {run_->Finish(now),
               options_.report_tasks ? run_->Tasks(now) : std::vector<TaskReport>()};
  if (options_.report_tasks && finished_->report.late_rows > 0)
    finished_->late_example = LateExample(*progress_.unfinished(), results);
  shuffle_limit_.OnBatch(run_->InputOffsets(), run_->PeakShuffleBytes());
  fold_.OnBatch(*progress_.unfinished(), run_->FoldableWork());
  proto::LogEntry entry;
  entry.set_commit(finished_->report.id.value());
  keeper_.OnFinished(results, entry);
  AddEventTimes(topology_, progress_, view_, results, entry);
  planner_.OnFinished(*progress_.unfinished(), results);
  warnings_.OnFinished(*progress_.unfinished(), results);
  for (const proto::Marker& marker : run_->Markers()) *entry.add_markers() = marker;
  return entry;
}

// Kafka favours the writer that opens last, whatever its token. An abandoned run's openings must
// therefore end before the next run's begin, or they would shut those out.
bool Coordinator::AwaitsReleases(absl::Time now) {
  if (!release_deadline_) release_deadline_ = now + kReleaseLimit;
  if (!releasing_.empty() && now < *release_deadline_) return true;
  releasing_.clear();
  release_deadline_.reset();
  return false;
}

// Also to those that ran none of the batch, which may hold lanes that have moved.
void Coordinator::Release() {
  std::map<ExecutorId, proto::ToExecutor::Release> releases = keeper_.Releases();
  for (const auto& [executor, ready] : executors_) {
    proto::ToExecutor message;
    *message.mutable_release() = std::move(releases[executor]);
    message.mutable_release()->set_confirm(releasing_.contains(executor));
    Send(executor, std::move(message));
  }
}

void Coordinator::OnMessage(ExecutorId id, const proto::ToDriver& message, absl::Time now) {
  if (!executors_.contains(id)) return;
  for (const proto::TaskResult& result : message.results()) {
    if (run_) run_->OnResult(result, now);
  }
  if (message.has_block()) receiver_tracker_.OnBlock(id, message.block(), now);
  if (message.has_snapshot()) keeper_.OnFileWritten(message.snapshot());
  if (message.has_ended()) receiver_tracker_.OnEnded(message.ended(), now);
  if (message.released()) releasing_.erase(id);
  if (message.has_leaving()) {
    leaving_.insert(id);
    receiver_tracker_.OnChange();
  }
}

void Coordinator::OnExecutorJoined(ExecutorId id, const proto::Ready& executor) {
  executors_[id] = executor;
  receiver_tracker_.OnChange();
  had_enough_executors_ |= std::ssize(executors_) >= options_.min_executors;
  if (run_ && keeper_.OnExecutorJoined(leaving_)) StartOver();
}

void Coordinator::OnExecutorLost(ExecutorId id) {
  if (run_) run_->OnExecutorLost(id);
  receiver_tracker_.OnExecutorLost(id);
  executors_.erase(id);
  leaving_.erase(id);
  releasing_.erase(id);
  if (keeper_.OnExecutorLost(id) && phase_ != Phase::kExited) StartOver();
}

// All lanes have gone back to the snapshot, and whatever was running starts again from there.
void Coordinator::StartOver() {
  for (const auto& [executor, ready] : executors_) releasing_.insert(executor);
  Release();
  placement_.ReopenLanes();
  if (run_) StartRun();
}

void Coordinator::Send(ExecutorId executor, proto::ToExecutor message) {
  message.set_epoch(epoch_.value());
  commands_.emplace_back(command::Send{executor, std::move(message)});
}

void Coordinator::Exit(absl::Status status) {
  phase_ = Phase::kExited;
  run_.reset();
  commands_.emplace_back(command::Exit{std::move(status)});
}

}  // namespace weir::driver
