#include "driver/loop.h"

#include <algorithm>
#include <string>
#include <utility>
#include <variant>

#include "common/blocks.h"
#include "common/status.h"

namespace weir::driver {
namespace {

// How long a commit may wait for the next plan. Listeners and the page hear of it no sooner.
constexpr absl::Duration kLongestHold = absl::Seconds(5);

// Whether it must not be carried out while a commit is held.
bool NeedsDurableCommit(const Command& command) {
  const auto* send = std::get_if<command::Send>(&command);
  return (send != nullptr && send->message.has_launch()) ||
         std::holds_alternative<command::Rest>(command) ||
         std::holds_alternative<command::Exit>(command);
}

}  // namespace

absl::StatusOr<bool> Loop::Step() {
  WEIR_ASSIGN_OR_RETURN(bool busy, FinishErrands());
  if (!writing()) {
    WEIR_ASSIGN_OR_RETURN(const bool acted, Act());
    busy |= acted;
  }
  // Taking all that has arrived before deciding again lets results share one decision, and blocks
  // one write.
  for (;; busy = true) {
    for (; !writing() && !unhandled_.empty(); unhandled_.pop_front()) Handle(unhandled_.front());
    WEIR_ASSIGN_OR_RETURN(std::optional<ExecutorEvent> event,
                          host_.Await(busy ? absl::InfinitePast() : wake_time()));
    if (!event) return busy;
    unhandled_.push_back(*std::move(event));
  }
}

absl::Time Loop::wake_time() const {
  if (writing() || waiting_) return absl::InfiniteFuture();
  return std::min(coordinator_.wake_time(),
                  held_since_ ? *held_since_ + kLongestHold : absl::InfiniteFuture());
}

absl::StatusOr<bool> Loop::Act() {
  if (!unhandled_.empty()) return true;  // They came during a write, and go first.
  const absl::Time now = host_.Now();
  if (!waiting_) waiting_ = coordinator_.Next(now);
  if (held_since_ &&
      (waiting_ ? NeedsDurableCommit(*waiting_) : now >= *held_since_ + kLongestHold)) {
    Start(
        kLog, [this] { return checkpoint_->Flush(); },
        [this](const absl::Status& status) { return status.ok() ? OnWritten() : status; });
    return true;
  }
  if (!waiting_) return false;
  // A clean stop leaves nothing half done.
  const auto* exit = std::get_if<command::Exit>(&*waiting_);
  if (exit != nullptr && exit->status.ok() && !errands_.empty()) return false;
  Command command = *std::exchange(waiting_, std::nullopt);
  WEIR_RETURN_IF_ERROR(std::visit([this](auto& what) { return Do(what); }, command));
  return true;
}

void Loop::Handle(const ExecutorEvent& event) {
  switch (event.kind) {
    case ExecutorEvent::Kind::kJoined:
      return coordinator_.OnExecutorJoined(event.executor, event.message.ready());
    case ExecutorEvent::Kind::kMessage:
      return coordinator_.OnMessage(event.executor, event.message, host_.Now());
    case ExecutorEvent::Kind::kLost:
      return coordinator_.OnExecutorLost(event.executor);
  }
}

void Loop::Start(ErrandKind kind, Work work, Then then) {
  Errand& errand = errands_[kind];
  if (errand.outcome != nullptr) {
    errand.next = std::move(work);
    return;
  }
  errand = {std::make_shared<Outcome>(), std::move(then), nullptr};
  host_.RunAside([work = std::move(work), outcome = errand.outcome] {
    outcome->status = CatchExceptions(work);
    outcome->is_known = true;
  });
}

absl::StatusOr<bool> Loop::FinishErrands() {
  // The coordinator may hear nothing else before it hears that its entry is durable.
  const auto is_done = [this](const auto& it) {
    return it.second.outcome->is_known && (it.first != kCommit || !writing());
  };
  const auto done = std::ranges::find_if(errands_, is_done);
  if (done == errands_.end()) return false;
  const auto entry = errands_.extract(done);
  const Errand& errand = entry.mapped();
  WEIR_RETURN_IF_ERROR(errand.then ? errand.then(errand.outcome->status) : errand.outcome->status);
  if (errand.next) Start(entry.key(), errand.next, nullptr);
  return true;
}

absl::Status Loop::Delete(ErrandKind kind, Work work) {
  if (!storage_.in_bucket()) return work();
  Start(kind, std::move(work), nullptr);
  return absl::OkStatus();
}

absl::Status Loop::OnWritten() {
  held_since_.reset();
  for (Command& command : std::exchange(after_commit_, {})) {
    auto* publish = std::get_if<command::Publish>(&command);
    WEIR_RETURN_IF_ERROR(publish != nullptr ? host_.Publish(std::move(*publish))
                                            : Do(std::get<command::TrimBlockLog>(command)));
  }
  Work tidy = checkpoint_->TakeTidying();
  return tidy ? Delete(kOldLog, std::move(tidy)) : absl::OkStatus();
}

absl::Status Loop::Do(const command::QueryInputs& /*query*/) {
  WEIR_ASSIGN_OR_RETURN(LoopHost::InputSample sample, host_.QueryInputs());
  coordinator_.OnInputs(std::move(sample.view), sample.time, sample.census);
  return absl::OkStatus();
}

absl::Status Loop::Do(command::Append& append) {
  WEIR_RETURN_IF_ERROR(host_.BeforeAppend(append.entry));
  if (checkpoint_ != nullptr && append.entry.has_commit() && checkpoint_->Hold(append.entry)) {
    held_since_ = host_.Now();
  } else if (storage_.in_bucket()) {
    const bool is_plan = append.entry.has_plan();
    Start(
        kLog,
        [this, entry = std::move(append.entry)] {
          return checkpoint_->Append(coordinator_.progress(), entry);
        },
        [this, is_plan, began = host_.Now()](const absl::Status& status) {
          WEIR_RETURN_IF_ERROR(status);
          if (is_plan) write_time_ = host_.Now() - began;
          WEIR_RETURN_IF_ERROR(OnWritten());
          coordinator_.OnDurable();
          return absl::OkStatus();
        });
    return absl::OkStatus();
  } else if (checkpoint_ != nullptr) {
    WEIR_RETURN_IF_ERROR(checkpoint_->Append(coordinator_.progress(), append.entry));
  }
  coordinator_.OnDurable();
  return absl::OkStatus();
}

absl::Status Loop::Do(command::Send& send) {
  host_.Send(send.executor, std::move(send.message));
  return absl::OkStatus();
}

absl::Status Loop::Do(const command::Dismiss& dismiss) {
  host_.Dismiss(dismiss.executor);
  return absl::OkStatus();
}

absl::Status Loop::Do(const command::TrimBlockLog& trim) {
  if (checkpoint_ == nullptr || (!*has_blocks_ && !trim.more_may_come)) return absl::OkStatus();
  if (held_since_) {
    after_commit_.emplace_back(trim);
    return absl::OkStatus();
  }
  return Delete(kOldBlocks, [&blocks = *storage_.blocks, trim, has_blocks = has_blocks_] {
    bool keeps_any = false;
    absl::Status status = Trim(blocks, [&](const std::string& name) {
      const std::optional<proto::BlockId> id = ParseBlockName(name);
      const bool is_needed = id && trim.needed(*id);
      keeps_any |= is_needed;
      return !id || is_needed;
    });
    *has_blocks = keeps_any;
    return status;
  });
}

absl::Status Loop::Do(const command::TrimState& trim) {
  if (checkpoint_ == nullptr) return absl::OkStatus();
  return Delete(kOldState, [&state = *storage_.state, trim] { return Trim(state, trim.needed); });
}

absl::Status Loop::Do(command::CommitStaged& commit) {
  Start(
      kCommit, [&host = host_, commit = std::move(commit)] { return host.CommitStaged(commit); },
      [this](const absl::Status& status) {
        coordinator_.OnStagedCommitted(status, host_.Now());
        return absl::OkStatus();
      });
  return absl::OkStatus();
}

absl::Status Loop::Do(command::Publish& publish) {
  host_.Measure(publish.report, write_time_);
  if (!held_since_) return host_.Publish(std::move(publish));
  after_commit_.emplace_back(std::move(publish));
  return absl::OkStatus();
}

absl::Status Loop::Do(const command::Rest& /*rest*/) {
  host_.OnRest();
  return absl::OkStatus();
}

absl::Status Loop::Do(const command::Exit& exit) {
  exited_ = true;
  return exit.status;
}

}  // namespace weir::driver
