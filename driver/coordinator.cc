#include "driver/coordinator.h"

#include <algorithm>
#include <utility>

#include "common/log.h"

namespace weir::driver {

Coordinator::Coordinator(const Settings& settings, const Topology& topology,
                         const RateController& controller, JobState state, Epoch epoch)
    : settings_(settings),
      epoch_(epoch),
      state_(std::move(state)),
      clock_(settings.batch_interval),
      planner_(settings, controller),
      scheduler_{settings, topology,
                 Placement(settings.locality_wait.value_or(settings.batch_interval / 4))},
      reception_(scheduler_, state_, view_, controller, epoch) {}

std::optional<Command> Coordinator::Next(absl::Time now) {
  if (commands_.empty() && phase_ != Phase::kExited) Receive(now);
  if (commands_.empty() && phase_ == Phase::kIdle) Rest(now);
  if (commands_.empty() && (phase_ == Phase::kRunning || phase_ == Phase::kClosing)) Run(now);
  if (commands_.empty()) return std::nullopt;
  Command command = std::move(commands_.front());
  commands_.pop_front();
  return command;
}

absl::Time Coordinator::wake_time() const {
  absl::Time wake = absl::InfiniteFuture();
  if (phase_ == Phase::kIdle && !stopping_) wake = clock_.next();
  if (run_ && !scheduler_.executors.empty()) wake = run_->wake_time();
  return std::min(wake, reception_.wake_time());
}

// Goes on whatever the batch is doing.
void Coordinator::Receive(absl::Time now) {
  if (std::optional<proto::LogEntry> entry = reception_.TakeUnlogged())
    return Append(*std::move(entry));
  if (!reception_.status().ok()) return Exit(reception_.status());
  if (!had_enough_executors_) return;
  if (stopping_) reception_.Finish();
  for (auto& [executor, orders] : reception_.Steer(leaving_, now)) {
    proto::ToExecutor message;
    *message.mutable_orders() = std::move(orders);
    Send(executor, std::move(message));
  }
}

// Between batches.
void Coordinator::Rest(absl::Time now) {
  // A receiver may need a batch to make room for its last block.
  if (stopping_ && !reception_.has_waiting_blocks()) {
    if (reception_.receiving()) return;
    const bool has_lanes = std::ranges::any_of(scheduler_.topology.stages(), &Stage::has_lanes);
    if (!has_lanes || !state_.lanes_open() || state_.unfinished() != nullptr) {
      return Exit(absl::OkStatus());
    }
    proto::BatchPlan last;
    last.set_batch(state_.committed_batch().value());
    run_.emplace(scheduler_, std::move(last), view_, /*close_lanes=*/true);
    phase_ = Phase::kClosing;
    return;
  }
  DismissLeavers();
  if (now < clock_.next() && !stopping_) return;
  phase_ = Phase::kQuerying;
  commands_.emplace_back(command::QueryInputs());
}

void Coordinator::DismissLeavers() {
  for (const ExecutorId id : std::set(leaving_)) {
    if (reception_.DependsOn(id)) continue;
    OnExecutorLost(id);
    commands_.emplace_back(command::Dismiss{id});
  }
}

void Coordinator::OnInputs(InputView view, absl::Time now) {
  view_ = std::move(view);
  if (const proto::BatchPlan* replay = state_.unfinished()) {
    LogInfo("batch {} was not committed, and runs again", replay->batch());
    if (now - absl::FromUnixMillis(replay->time_ms()) > absl::Hours(24)) {
      LogWarning("it is over a day old; a Kafka sink whose markers have expired will repeat it");
    }
    run_.emplace(scheduler_, *replay, view_, /*close_lanes=*/false);
    phase_ = Phase::kRunning;
    return;
  }
  proto::LogEntry entry;
  *entry.mutable_plan() =
      planner_.Plan(state_, view_, clock_.Take(now), scheduler_.shuffle_allowance);
  reception_.Allocate(*entry.mutable_plan());
  Append(std::move(entry));
}

void Coordinator::Append(proto::LogEntry entry) {
  appending_ = entry;
  commands_.emplace_back(command::Append{std::move(entry)});
}

void Coordinator::OnDurable() {
  if (absl::Status status = state_.Apply(appending_); !status.ok()) return Exit(std::move(status));
  if (appending_.has_received()) return;
  reception_.OnChange();
  if (appending_.has_plan()) {
    run_.emplace(scheduler_, appending_.plan(), view_, /*close_lanes=*/false);
    phase_ = Phase::kRunning;
    return;
  }
  phase_ = Phase::kIdle;
  if (!finished_) return;
  commands_.emplace_back(command::Publish{*std::exchange(finished_, std::nullopt)});
  commands_.emplace_back(command::TrimBlockLog{reception_.LoggedBlockFilter()});
  if (settings_.drain && CaughtUp(state_, view_) && reception_.exhausted()) stopping_ = true;
}

void Coordinator::Run(absl::Time now) {
  if (!run_) return;
  BatchRun& run = *run_;
  if (!run.status().ok()) return Exit(run.status());
  const bool closing = phase_ == Phase::kClosing;
  if (!run.done()) {
    if (scheduler_.executors.empty() || !had_enough_executors_) {
      DismissLeavers();
      if (!told_to_stop_ || (run.started() && !closing)) return;
      if (closing) LogWarning("no executor is left to close the outputs; the next run will");
      return Exit(absl::OkStatus());
    }
    for (auto& [executor, launch] : run.Launch(now)) {
      proto::ToExecutor message;
      *message.mutable_launch() = std::move(launch);
      Send(executor, std::move(message));
    }
    if (!run.done()) return;
  }

  // Also to those that ran none of it, which may hold lanes that have moved.
  for (const auto& [executor, ready] : scheduler_.executors) {
    proto::ToExecutor message;
    message.mutable_release();
    Send(executor, std::move(message));
  }
  proto::LogEntry entry;
  if (closing) {
    entry.mutable_lanes_closed();
  } else {
    finished_ = run.Finish(now);
    entry.set_commit(finished_->id.value());
  }
  run_.reset();
  Append(std::move(entry));
}

void Coordinator::OnMessage(ExecutorId id, const proto::ToDriver& message, absl::Time now) {
  if (!scheduler_.executors.contains(id)) return;
  for (const proto::TaskResult& result : message.results()) {
    if (run_) run_->OnResult(result, now);
  }
  if (message.has_block()) reception_.OnBlock(id, message.block(), now);
  if (message.has_ended()) reception_.OnEnded(message.ended(), now);
  if (message.has_leaving()) {
    leaving_.insert(id);
    reception_.OnChange();
  }
}

void Coordinator::OnExecutorJoined(ExecutorId id, const proto::Ready& executor) {
  scheduler_.executors[id] = executor;
  reception_.OnChange();
  had_enough_executors_ |= std::ssize(scheduler_.executors) >= settings_.min_executors;
}

void Coordinator::OnExecutorLost(ExecutorId id) {
  if (run_) run_->OnExecutorLost(id);
  reception_.OnExecutorLost(id);
  scheduler_.executors.erase(id);
  leaving_.erase(id);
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
