#include "driver/sessions.h"

#include <unistd.h>

#include <functional>
#include <utility>

#include "common/file.h"
#include "common/log.h"
#include "common/status.h"

namespace weir::driver {
namespace {

using Kind = ExecutorEvent::Kind;

constexpr int64_t kLongQueue = 4096;

}  // namespace

absl::StatusOr<int> Sessions::Listen(const Endpoint& address, absl::Duration timeout, Terms terms) {
  terms_ = std::move(terms);
  const auto greet = [this](const Link& link) {
    link->Read(std::bind_front(&Sessions::OnHello, this, link));
  };
  WEIR_ASSIGN_OR_RETURN(server_, rpc::ServeControl(address, credentials_, timeout, greet));
  printer_ = std::thread(&Sessions::PrintLines, this);
  return server_->port();
}

std::optional<SessionEvent> Sessions::Await(absl::Time deadline) {
  std::optional<Queued> next = events_.Pop(deadline);
  if (!next) return std::nullopt;
  --queued_;
  if (!next->line.empty()) LogLine(next->severity, next->line);
  if (next->held != nullptr) ReadFrom(next->held);
  return std::move(next->event);
}

void Sessions::Close() {
  events_.Close();
  unprinted_.Close();
  server_.reset();
  if (printer_.joinable()) printer_.join();
}

void Sessions::Wake() {
  if (queued_ < kLongQueue) Enqueue({});
}

void Sessions::OnHello(const Link& link, const Message& message) {
  if (!message || !message->has_hello()) return;
  if (message->hello().build() != terms_.build) {
    return Refuse(*link,
                  "it is another build than the driver; run the same program file, or the same "
                  "scripts and wheel, for both");
  }
  link->Send(terms_.welcome);
  link->Read(std::bind_front(&Sessions::OnReady, this, link));
}

void Sessions::OnReady(const Link& link, Message message) {
  if (!message || message->ready().slots() == 0) return;
  const proto::Ready& ready = message->ready();
  if (ready.graph() != terms_.graph) {
    return Refuse(
        *link,
        "it built another graph than the driver; the graph must depend on nothing but the "
        "flags, and for SQL each process needs the same variables and fixed files");
  }
  std::string line =
      fmt::format("executor {} has joined, with {} slots", ready.address(), ready.slots());
  const auto member =
      std::make_shared<Member>(Member{link, ExecutorId(++last_id_), ready.address()});
  Forward(member, {ExecutorEvent{Kind::kJoined, member->id, *std::move(message)}, link},
          std::move(line));
}

void Sessions::Refuse(rpc::ExecutorLink& link, const char* reason) {
  if (queued_ < kLongQueue)
    Enqueue({{}, nullptr, fmt::format("refused an executor: {}", reason), Severity::kWarning});
  proto::ToExecutor refusal;
  refusal.set_epoch(terms_.welcome.epoch());
  refusal.mutable_refusal()->set_reason(reason);
  link.SendLast(std::move(refusal));
}

void Sessions::ReadFrom(const std::shared_ptr<Member>& member) {
  member->link->Read(std::bind_front(&Sessions::OnMessage, this, member));
}

void Sessions::OnMessage(const std::shared_ptr<Member>& member, Message message) {
  if (message) {
    member->leaving |= message->has_leaving();
    if (message->console().empty()) {
      Forward(member, {ExecutorEvent{Kind::kMessage, member->id, *std::move(message)}});
    } else {
      unprinted_.Push({member, *std::move(message)});
    }
    return;
  }
  Enqueue(
      {{ExecutorEvent{Kind::kLost, member->id}},
       nullptr,
       fmt::format("executor {} {}", member->address, member->leaving ? "has left" : "was lost"),
       member->leaving ? Severity::kInfo : Severity::kWarning});
}

void Sessions::PrintLines() {
  while (auto next = unprinted_.Pop()) {
    auto& [member, message] = *next;
    ShowStatusLine("");
    absl::Status status = WriteAll(STDOUT_FILENO, message.console(), "standard output");
    message.clear_console();
    if (!status.ok()) {
      // The result must not follow, or the batch could commit with its lines unwritten.
      Enqueue({{.failure = std::move(status)}});
    } else if (message.ByteSizeLong() == 0) {
      ReadFrom(member);
    } else {
      Forward(member, {ExecutorEvent{Kind::kMessage, member->id, std::move(message)}});
    }
  }
}

// Passes an executor's event on, and sees that its next message is read.
void Sessions::Forward(const std::shared_ptr<Member>& member, SessionEvent event,
                       std::string line) {
  const bool held = queued_ >= kLongQueue;
  if (Enqueue({std::move(event), held ? member : nullptr, std::move(line)}) && !held)
    ReadFrom(member);
}

bool Sessions::Enqueue(Queued queued) {
  ++queued_;
  return events_.Push(std::move(queued));
}

}  // namespace weir::driver
