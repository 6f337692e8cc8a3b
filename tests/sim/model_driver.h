#ifndef WEIR_TESTS_SIM_MODEL_DRIVER_H_
#define WEIR_TESTS_SIM_MODEL_DRIVER_H_

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <utility>
#include "common/settings.h"
#include "driver/checkpoint/lease.h"
#include "driver/loop.h"
#include "tests/sim/checks.h"
#include "tests/sim/model_executor.h"
#include "tests/sim/world.h"

namespace weir::sim {

// One direction of a stream: late, but in order.
class Wire {
 public:
  void Send(World& world, std::function<void()> delivery) {
    last_ = std::max(last_, world.now + world.Delay());
    world.At(last_, std::move(delivery));
  }

 private:
  absl::Time last_;
};

// One driver's process: the real Standby, Checkpoint, Coordinator and Loop, with the world
// as their host. It must last as long as the world's events do.
class ModelDriver final : driver::LoopHost {
 public:
  struct Session {
    ModelExecutor* executor = nullptr;
    Wire up;
    Wire down;
    bool open = true;
    // While it is open, a one-way link may stop either wire.
    bool up_is_cut = false;
    bool down_is_cut = false;
  };

  // `replace` has another driver take over at once, as if this one had frozen where it is.
  // One that runs on a `copy` must find that the outputs are ahead of it, and stop.
  ModelDriver(World& world, Checks& checks, Settings settings, std::function<void()> replace,
              CheckpointCopy* copy = nullptr);

  absl::Duration clock_error() const { return clock_error_; }

  // Both return whether it now leads, and are for a fiber. The first does what a standby does, and
  // the second does not wait for the last driver to go.
  bool TryToTakeOver();
  bool TakeOver();

  void Join(ModelExecutor::Peers& executors);
  void Deliver(driver::ExecutorEvent event);
  void Stop();
  void Kill();
  void FreezeUntil(absl::Time time) { frozen_until_ = std::max(frozen_until_, time); }

  bool is_trying() const { return is_trying_; }
  bool dead() const { return dead_ || power_cuts_ != world_.power_cuts; }
  // Whether it ended with no error.
  bool stopped() const { return stopped_; }
  // Whether it ended by itself under --drain --close_windows.
  bool drained() const { return drained_; }
  // These are for one that leads, or did.
  Epoch epoch() const { return checkpoint_->epoch(); }
  const driver::JobProgress& progress() const { return coordinator_->progress(); }
  std::map<driver::ExecutorId, Session>& sessions() { return sessions_; }

 private:
  void AwaitThaw();
  absl::Status BeforeDisk();
  bool Lead(absl::StatusOr<std::unique_ptr<driver::Checkpoint>> taken);
  absl::Status Resume();
  void Beat();
  void Wake(absl::Duration delay = absl::ZeroDuration());
  void Step();
  bool Replaced() const;
  void End(const absl::Status& why);

  absl::Time Now() override { return world_.now + clock_error_; }
  absl::StatusOr<std::optional<driver::ExecutorEvent>> Await(absl::Time deadline) override;
  absl::StatusOr<InputSample> QueryInputs() override;
  void Send(driver::ExecutorId executor, proto::ToExecutor message) override;
  void Dismiss(driver::ExecutorId executor) override { sessions_.at(executor).open = false; }
  void Measure(const BatchReport& report, absl::Duration write_time) override {
    controller_.OnBatchCompleted(report, write_time);
  }
  absl::Status Publish(driver::command::Publish batch) override;
  void RunAside(std::function<void()> work) override;
  absl::Status CommitStaged(const driver::StagedRows& rows) override;

  World& world_;
  Checks& checks_;
  const Settings settings_;
  const std::function<void()> replace_;
  CheckpointCopy* const copy_;
  // A real driver reads the time of day only as it starts, so that is when a jump reaches it.
  const absl::Duration clock_error_;
  const int64_t power_cuts_ = world_.power_cuts;  // Before it started.
  const CheckpointStorage storage_;
  const std::unique_ptr<driver::LogStore> log_;
  driver::Standby standby_;
  std::unique_ptr<driver::Checkpoint> checkpoint_;
  driver::RateController controller_;
  std::optional<driver::Coordinator> coordinator_;
  std::optional<driver::Loop> loop_;
  std::map<driver::ExecutorId, Session> sessions_;
  std::deque<driver::ExecutorEvent> events_;
  absl::Time frozen_until_;
  absl::Time alarm_;
  bool is_trying_ = false;
  bool step_is_due_ = false;
  bool told_to_stop_ = false;
  bool closed_windows_ = false;
  bool stopped_ = false;
  bool drained_ = false;
  bool dead_ = false;
};

}  // namespace weir::sim

#endif  // WEIR_TESTS_SIM_MODEL_DRIVER_H_
