#include "tests/sim/model_driver.h"

#include <algorithm>
#include <string>
#include "common/fencing.h"
#include "driver/checkpoint/adopt.h"
#include "driver/checkpoint/log_stores.h"
#include "driver/options.h"
#include "driver/two_phase_outputs.h"
#include "tests/sim/model_bucket.h"

namespace weir::sim {
namespace {

using driver::ExecutorEvent;
using driver::ExecutorId;

constexpr absl::Duration kLease = absl::Seconds(1);

// From a millisecond to over two hours, either way.
absl::Duration DrawClockError(World& world) {
  if (!world.Fault(4)) return absl::ZeroDuration();
  const int64_t size = int64_t{1} << world.Below(24);
  return absl::Milliseconds(world.Below(2) == 0 ? size : -size);
}

CheckpointStorage OpenStorage(World& world, CheckpointCopy* copy,
                              const std::function<absl::Status()>& before) {
  return {OpenPlace(world, copy != nullptr ? copy->log : world.log, before),
          OpenPlace(world, world.blocks, before),
          OpenPlace(world, copy != nullptr ? copy->state : world.state, before),
          world.in_bucket ? OpenPlace(world, world.log_parts, before) : nullptr};
}

proto::LogHead FreshJob(const World& world) {
  proto::LogHead head = driver::NewJob("job", world.topology->lanes());
  head.set_folds_lanes(world.folds_lanes);
  return head;
}

}  // namespace

ModelDriver::ModelDriver(World& world, Checks& checks, Settings settings,
                         std::function<void()> replace, CheckpointCopy* copy)
    : world_(world),
      checks_(checks),
      settings_(std::move(settings)),
      replace_(std::move(replace)),
      copy_(copy),
      clock_error_(DrawClockError(world)),
      storage_(OpenStorage(world, copy, [this] { return BeforeDisk(); })),
      log_(driver::LogStore::In(storage_)),
      standby_(*log_, FreshJob(world_), kLease),
      controller_(settings_.batch_interval, settings_.first_batch_records) {}

void ModelDriver::AwaitThaw() {
  while (world_.fibers.inside() && world_.now < frozen_until_) world_.SleepUntil(frozen_until_);
}

// Between any two disk operations a driver may die, or freeze for long enough to be replaced.
absl::Status ModelDriver::BeforeDisk() {
  // A batch takes several times as many in a bucket.
  if (!dead() && world_.Fault(world_.in_bucket ? 1500 : 600)) {
    const int64_t kind = world_.Below(4);
    if (kind == 0) Kill();
    if (kind == 1) world_.CutPower();
    if (kind == 2 && world_.in_bucket)
      FreezeUntil(world_.now + absl::Milliseconds(world_.Below(2) * world_.Below(2500)));
    if (kind == 2) replace_();
    if (kind == 3) return absl::ResourceExhaustedError("the disk is full");
  }
  AwaitThaw();
  return dead() ? absl::AbortedError("dead") : absl::OkStatus();
}

bool ModelDriver::TryToTakeOver() {
  is_trying_ = true;
  const bool leads = Lead(standby_.TryToTakeOver(Now()));
  is_trying_ = false;
  return leads;
}

bool ModelDriver::TakeOver() {
  const absl::StatusOr<driver::LogStore::Holder> last = log_->Observe();
  if (!last.ok()) return Lead(last.status());
  return Lead(driver::TakeOver(*log_, last->epoch, FreshJob(world_)));
}

bool ModelDriver::Lead(absl::StatusOr<std::unique_ptr<driver::Checkpoint>> taken) {
  if (taken.ok() && *taken == nullptr) return false;
  if (taken.ok()) {
    checkpoint_.swap(*taken);
    Beat();
  }
  if (const absl::Status status = checkpoint_ ? Resume() : taken.status(); !status.ok()) {
    End(status);
    return false;
  }
  Wake();
  return true;
}

absl::Status ModelDriver::Resume() {
  Topology same = *world_.topology;
  WEIR_ASSIGN_OR_RETURN(const driver::JobProgress start,
                        driver::Resume(*checkpoint_, /*lanes_given=*/false, same));
  if (copy_ == nullptr) checks_.OnResumed(start.committed_batch());
  if (start.clock_ms() > absl::ToUnixMillis(Now() + absl::Minutes(1)))
    ++world_.seen["a driver's clock far behind the batch clock"];
  if (start.unfinished() != nullptr) ++world_.seen["a batch replayed"];
  if (!start.received().empty()) {
    ++world_.seen["blocks reported to one driver and allocated by the next"];
  }
  coordinator_.emplace(driver::CoordinatorOptions(settings_), *world_.topology, controller_, start,
                       epoch(), (1 + world_.Below(1 << 30)) * kTokensOfRun);
  loop_.emplace(*coordinator_, static_cast<LoopHost&>(*this), checkpoint_.get(), storage_);
  return absl::OkStatus();
}

void ModelDriver::Beat() {
  world_.At(world_.now + kLease / 4, [this] {
    if (dead()) return;
    if (world_.now < frozen_until_) return Beat();
    world_.fibers.Start([this] {
      checkpoint_->Beat();
      // A job that rests writes nothing, so only this tells its driver of a successor.
      const absl::Status charge = world_.in_bucket ? checkpoint_->KnownCharge() : absl::OkStatus();
      if (!charge.ok()) return End(charge);
      Beat();
    });
  });
}

void ModelDriver::Join(ModelExecutor::Peers& executors) {
  const ExecutorId id(std::ssize(executors));
  proto::ToDriver hello;
  proto::Ready& ready = *hello.mutable_ready();
  ready.set_address(ToText(id));
  ready.set_slots(1);
  ready.add_aliases(std::to_string(world_.Below(3)));
  Session& session = sessions_[id];
  const auto report = [this, &session, id](const proto::ToDriver& message) {
    if (!session.open || session.up_is_cut) return;
    session.up.Send(world_,
                    [this, id, message] { Deliver({ExecutorEvent::Kind::kMessage, id, message}); });
  };
  auto& executor = executors[ready.address()];
  executor = std::make_unique<ModelExecutor>(world_, executors, report,
                                             copy_ != nullptr ? copy_->state : world_.state);
  session.executor = executor.get();
  Deliver({ExecutorEvent::Kind::kJoined, id, hello});
}

void ModelDriver::Deliver(ExecutorEvent event) {
  if (dead()) return;
  events_.push_back(std::move(event));
  Wake();
}

void ModelDriver::Stop() {
  told_to_stop_ = true;
  Wake();
}

void ModelDriver::Kill() {
  dead_ = true;
  if (!world_.in_bucket) static_cast<ModelFolder&>(*storage_.root).ReleaseLocks();
}

void ModelDriver::Wake(absl::Duration delay) {
  if (std::exchange(step_is_due_, true)) return;
  world_.At(std::max(world_.now + delay, frozen_until_), [this] {
    step_is_due_ = false;
    if (!dead() && loop_) Step();
  });
}

void ModelDriver::Step() {
  if (world_.now < frozen_until_) return Wake();
  if (told_to_stop_) coordinator_->OnStop();
  const absl::StatusOr<bool> busy = loop_->Step();
  if (!busy.ok() || loop_->exited()) return End(busy.status());
  // A command takes time, so that events can come between any two.
  if (*busy) return Wake(absl::Microseconds(world_.Below(4) == 0 ? world_.Below(5000) : 0));
  const absl::Time wake = loop_->wake_time() - clock_error_;
  if (wake == absl::InfiniteFuture() || std::exchange(alarm_, wake) == wake) return;
  Require(wake > world_.now, "the driver does not spin");
  world_.At(wake, [this] { Wake(); });
}

bool ModelDriver::Replaced() const {
  ModelFolder log(world_.log);
  return checkpoint_ != nullptr && *driver::LatestEpoch(log, *log.List()) > epoch();
}

void ModelDriver::End(const absl::Status& why) {
  if (dead()) return;
  const std::string text = ToText(why);
  const auto says = [&text](const char* words) { return text.find(words) != std::string::npos; };
  if (copy_ != nullptr && says("the checkpoint is older than the output")) {
    ++world_.seen["a copy of the job stopped"];
    return Kill();
  }
  const bool replaced = says("another driver") || Replaced();
  const bool expected = why.ok() || replaced || says("disk is full") ||
                        says("executors were lost") || says("block log is full") ||
                        says("bucket is away");
  if (!expected) throw std::logic_error("a driver failed: " + text);
  if (world_.log.full && says("disk is full")) ++world_.seen["a job stopped by a full disk"];
  if (replaced) ++world_.seen["a driver fenced"];
  stopped_ = why.ok();
  drained_ = why.ok() && !told_to_stop_ && settings_.close_windows;
  if (drained_ && world_.topology->HasOpenWindows(progress().clock_ms())) {
    Require(closed_windows_, "--drain --close_windows leaves no window open");
  }
  if (checkpoint_ != nullptr) checkpoint_->Release();
  Kill();
}

absl::StatusOr<std::optional<ExecutorEvent>> ModelDriver::Await(absl::Time /*deadline*/) {
  if (events_.empty()) return std::nullopt;
  ExecutorEvent event = std::move(events_.front());
  events_.pop_front();
  return event;
}

absl::StatusOr<driver::LoopHost::InputSample> ModelDriver::QueryInputs() {
  InputSample sample{.time = Now()};
  for (size_t number = 0; number < world_.partitions.size(); ++number) {
    const SourceId id{"kafka", {"t", PartitionId(static_cast<int32_t>(number))}};
    driver::PartitionView& partition = sample.view[id];
    partition.source = SourceOf(id);
    partition.leader = {std::to_string(world_.Fault(20) ? 0 : number % 3)};
    partition.received = world_.receivers > 0;
    partition.split_records = world_.splits ? 1 + world_.Below(10) : 0;
    // A stale end would make a partition look idle, and its rows would rightly be late.
    const bool stale = world_.state_kind != StateKind::kEventTimeWindow && world_.Fault(20);
    if (world_.now >= world_.kafka_away_until && !world_.Fault(20))
      partition.end = Offset(world_.EndOf(number) - (stale ? 9 : 0));
  }
  return sample;
}

void ModelDriver::Send(ExecutorId executor, proto::ToExecutor message) {
  const proto::Launch& launch = message.launch();
  const bool starts_batch = launch.has_plan() && launch.tasks(0).chore() == proto::Task::NONE;
  if (starts_batch) {
    // Tasks read the slices that they come with. The checks need all of the batch's.
    const int64_t replay = launch.plan().batch() - progress().snapshot_batch().value() - 1;
    *message.mutable_launch()->mutable_plan()->mutable_slices() =
        BatchId(launch.plan().batch()) > progress().committed_batch()
            ? progress().unfinished()->slices()
            : progress().replays().at(static_cast<int>(replay)).plan().slices();
  }
  if (copy_ != nullptr) {
    for (const proto::Task& task : launch.tasks()) {
      Require(task.outputs_off() || task.chore() == proto::Task::CHECK_LANES,
              "a stale copy of the job neither signs nor writes");
    }
  } else if (starts_batch) {
    checks_.OnLaunched(launch.plan(), !Replaced());
    closed_windows_ = launch.plan().close_windows();
  } else if (launch.has_plan()) {
    checks_.OnChore(launch.plan());
  }
  Session& session = sessions_.at(executor);
  if (!session.open || session.down_is_cut) return;
  session.down.Send(
      world_, [&session, message = std::move(message)] { session.executor->Receive(message); });
}

absl::Status ModelDriver::Publish(driver::command::Publish batch) {
  checks_.OnPublished(batch.report.id, !Replaced());
  return absl::OkStatus();
}

void ModelDriver::RunAside(std::function<void()> work) {
  world_.At(world_.now + world_.Delay() / 2, [this, work = std::move(work)] {
    world_.fibers.Start([this, work] {
      AwaitThaw();
      if (dead()) return;
      work();
      Wake();
    });
  });
}

absl::Status ModelDriver::CommitStaged(const driver::StagedRows& rows) {
  return driver::CommitStaged(world_.job, "job", rows);
}

}  // namespace weir::sim
