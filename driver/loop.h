// The one loop around a Coordinator. A real driver, the test kit and the simulation all run this,
// each with a LoopHost of its own, so that the simulation meets the orders of events that a real
// driver does.

#ifndef WEIR_DRIVER_LOOP_H_
#define WEIR_DRIVER_LOOP_H_

#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "common/storage/checkpoint_storage.h"
#include "driver/checkpoint/checkpoint.h"
#include "driver/coordinator.h"

namespace weir::driver {

struct ExecutorEvent {
  enum class Kind : uint8_t { kJoined, kMessage, kLost };

  Kind kind = Kind::kMessage;
  ExecutorId executor{};
  proto::ToDriver message{};  // For kJoined, the executor's Ready.
};

// The clock, Kafka and the executors, as a Loop sees them. An error from any call ends the job.
class LoopHost {
 public:
  struct InputSample {
    InputView view{};
    TopicCensus census{};
    absl::Time time{};  // When it was taken.
  };

  virtual absl::Time Now() = 0;

  // The next event, or none if there is none by `deadline`. It may give up sooner. Each executor's
  // events come in order, from kJoined to kLost.
  virtual absl::StatusOr<std::optional<ExecutorEvent>> Await(absl::Time deadline) = 0;

  virtual absl::StatusOr<InputSample> QueryInputs() = 0;
  // Both do nothing if the executor has gone.
  virtual void Send(ExecutorId executor, proto::ToExecutor message) = 0;
  virtual void Dismiss(ExecutorId executor) = 0;
  // A finished batch goes to the rate controller at once, and to all others once it is durable.
  virtual void Measure(const BatchReport& report, absl::Duration write_time) = 0;
  virtual absl::Status Publish(command::Publish batch) = 0;
  virtual void OnRest() {}

  // Has `work` run on another thread, or later. Await() then returns. Whatever it uses must last
  // until it has ended.
  virtual void RunAside(std::function<void()> work) = 0;
  // Called from such work.
  virtual absl::Status CommitStaged(const StagedRows& rows) = 0;

  // Lets a test crash just before an entry is logged.
  virtual absl::Status BeforeAppend(const proto::LogEntry& /*entry*/) { return absl::OkStatus(); }

 protected:
  ~LoopHost() = default;
};

// For one thread. It waits for a folder, which is quick. Requests to a bucket are errands that run
// aside, and there a commit is held back to share a write with the next plan.
class Loop {
 public:
  // All must outlive it. For a job with no checkpoint, `checkpoint` is null and `storage` is empty.
  Loop(Coordinator& coordinator, LoopHost& host, Checkpoint* checkpoint,
       const CheckpointStorage& storage)
      : coordinator_(coordinator), host_(host), checkpoint_(checkpoint), storage_(storage) {}

  // Carries out the coordinator's next command, or if it has none, waits for an event until it may
  // have one. Then hands it all events that have come. Returns whether there was a command or an
  // event. After an error, or once exited(), do not call it again.
  absl::StatusOr<bool> Step();

  bool exited() const { return exited_; }

  // When Step() may have more to do, even if no event comes and no errand ends.
  absl::Time wake_time() const;

 private:
  // One of each runs at a time.
  enum ErrandKind : uint8_t { kLog, kOldLog, kOldBlocks, kOldState, kCommit };
  using Work = std::function<absl::Status()>;
  using Then = std::function<absl::Status(const absl::Status&)>;

  struct Outcome {
    absl::Status status;
    std::atomic<bool> is_known = false;
  };

  struct Errand {
    std::shared_ptr<Outcome> outcome;
    Then then;  // Runs on this thread. With none, an error ends the job.
    Work next;  // The latest that was asked for meanwhile.
  };

  // The coordinator is then left alone, since the errand reads its progress.
  bool writing() const { return errands_.contains(kLog); }

  absl::StatusOr<bool> Act();
  void Handle(const ExecutorEvent& event);
  void Start(ErrandKind kind, Work work, Then then);
  absl::StatusOr<bool> FinishErrands();
  absl::Status Delete(ErrandKind kind, Work work);
  absl::Status OnWritten();

  absl::Status Do(const command::QueryInputs& query);
  absl::Status Do(command::Append& append);
  absl::Status Do(command::Send& send);
  absl::Status Do(const command::Dismiss& dismiss);
  absl::Status Do(const command::TrimBlockLog& trim);
  absl::Status Do(const command::TrimState& trim);
  absl::Status Do(command::CommitStaged& commit);
  absl::Status Do(const command::Rest& rest);
  absl::Status Do(command::Publish& publish);
  absl::Status Do(const command::Exit& exit);

  Coordinator& coordinator_;
  LoopHost& host_;
  Checkpoint* const checkpoint_;
  const CheckpointStorage& storage_;
  std::map<ErrandKind, Errand> errands_;
  std::deque<ExecutorEvent> unhandled_;
  std::optional<Command> waiting_;        // For a write, or for the errands to end.
  std::optional<absl::Time> held_since_;  // If a commit is not durable yet.
  std::vector<Command> after_commit_;     // What waits for that one.
  absl::Duration write_time_;             // Of the last plan, if that went to a bucket.
  // Whether the block log may have any, so that a job with no receiver does not go on listing it.
  const std::shared_ptr<std::atomic<bool>> has_blocks_ = std::make_shared<std::atomic<bool>>(true);
  bool exited_ = false;
};

}  // namespace weir::driver

#endif  // WEIR_DRIVER_LOOP_H_
