#include "driver/sessions.h"

#include <unistd.h>

#include <utility>

#include "common/file.h"
#include "common/log.h"
#include "common/status.h"

namespace weir::driver {

using Kind = ExecutorEvent::Kind;

absl::StatusOr<int> Sessions::Listen(const Endpoint& address, absl::Duration timeout, Terms terms) {
  terms_ = std::move(terms);
  WEIR_ASSIGN_OR_RETURN(server_, rpc::ServeControl(address, credentials_, timeout,
                                                   [this](const auto& link) { Serve(link); }));
  return server_->port();
}

// Leaves the executor's Ready in `message`.
bool Sessions::Admit(rpc::ExecutorLink& link, proto::ToDriver& message) const {
  const auto refuse = [&](const char* reason) {
    LogWarning("refused an executor: {}", reason);
    proto::ToExecutor refusal;
    refusal.set_epoch(terms_.welcome.epoch());
    refusal.mutable_refusal()->set_reason(reason);
    link.Send(std::move(refusal));
    return false;
  };
  if (!link.Read(message) || !message.has_hello()) return false;
  if (message.hello().build() != terms_.build) {
    return refuse(
        "it is another build than the driver; run the same program file, or the same scripts and "
        "wheel, for both");
  }
  link.Send(terms_.welcome);
  if (!link.Read(message) || message.ready().slots() == 0) return false;
  if (message.ready().graph() != terms_.graph) {
    return refuse(
        "it built another graph than the driver; the graph must depend on nothing but the flags, "
        "and for SQL each process needs the same variables and fixed files");
  }
  return true;
}

void Sessions::Serve(const std::shared_ptr<rpc::ExecutorLink>& link) {
  proto::ToDriver message;
  if (!Admit(*link, message)) return;
  const ExecutorId id(++last_id_);
  const std::string address = message.ready().address();
  LogInfo("executor {} has joined, with {} slots", address, message.ready().slots());
  events_.Push({ExecutorEvent{Kind::kJoined, id, message}, link});
  bool leaving = false;
  while (link->Read(message)) {
    if (!message.console().empty()) {
      const MutexLock lock(console_mutex_);
      ShowStatusLine("");
      absl::Status status = WriteAll(STDOUT_FILENO, message.console(), "standard output");
      // The result must not follow, or the batch could commit with its lines unwritten.
      if (!status.ok()) {
        events_.Push({.failure = std::move(status)});
        return;
      }
      message.clear_console();
    }
    leaving |= message.has_leaving();
    if (message.message_case() != proto::ToDriver::MESSAGE_NOT_SET || !message.results().empty()) {
      events_.Push({ExecutorEvent{Kind::kMessage, id, std::move(message)}});
    }
  }
  if (!events_.Push({ExecutorEvent{Kind::kLost, id}})) return;
  if (leaving) {
    LogInfo("executor {} has left", address);
  } else {
    LogWarning("executor {} was lost", address);
  }
}

}  // namespace weir::driver
