#ifndef WEIR_DRIVER_SESSIONS_H_
#define WEIR_DRIVER_SESSIONS_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <utility>

#include "absl/status/statusor.h"
#include "common/log.h"
#include "common/queue.h"
#include "common/rpc/control.h"
#include "driver/loop.h"

namespace weir::driver {

// One with nothing set only wakes the driver.
struct SessionEvent {
  std::optional<ExecutorEvent> event{};
  std::shared_ptr<rpc::ExecutorLink> link{};  // Of an executor that has joined.
  absl::Status failure{};                     // Standard output cannot be written.
};

// The driver's end of the executors' sessions. It admits executors, prints their console lines,
// and turns all else into one queue of events. Thread-safe.
//
// It has two threads however many executors there are: the server's, and one that prints. The first
// must never wait. So when the driver or standard output falls behind, an executor's next message
// is simply not read until its last has been dealt with.
class Sessions {
 public:
  struct Terms {
    std::string build;
    std::string graph;
    proto::ToExecutor welcome;
  };

  explicit Sessions(rpc::Credentials credentials) : credentials_(std::move(credentials)) {}
  Sessions(const Sessions&) = delete;
  Sessions& operator=(const Sessions&) = delete;
  ~Sessions() { Close(); }

  // Call once, and call Close() later on the same thread. Returns the port.
  absl::StatusOr<int> Listen(const Endpoint& address, absl::Duration timeout, Terms terms);

  // Each executor's events come in order, from kJoined to kLost.
  std::optional<SessionEvent> Await(absl::Time deadline);

  // Ends every session, and waits for lines that are being printed.
  void Close();

  // Makes Await() return.
  void Wake();

 private:
  using Link = std::shared_ptr<rpc::ExecutorLink>;
  using Message = std::optional<proto::ToDriver>;

  // An executor that has joined. One thread at a time has it.
  struct Member {
    Link link;
    ExecutorId id;
    std::string address;
    bool leaving = false;
  };

  struct Queued {
    SessionEvent event;
    std::shared_ptr<Member> held{};  // It is not read until this event is taken.
    // Logged as it is taken, since standard error may be stalled too.
    std::string line{};
    Severity severity = Severity::kInfo;
  };

  void OnHello(const Link& link, const Message& message);
  void OnReady(const Link& link, Message message);
  void Refuse(rpc::ExecutorLink& link, const char* reason);
  void ReadFrom(const std::shared_ptr<Member>& member);
  void OnMessage(const std::shared_ptr<Member>& member, Message message);
  void PrintLines();
  void Forward(const std::shared_ptr<Member>& member, SessionEvent event, std::string line = "");
  bool Enqueue(Queued queued);

  const rpc::Credentials credentials_;
  Terms terms_;
  int64_t last_id_ = 0;  // For the server's thread.
  // Neither makes a caller wait. What bounds them is that an executor is not read while it has
  // lines in the first, or an event in the second that found it long.
  Queue<std::pair<std::shared_ptr<Member>, proto::ToDriver>> unprinted_{SIZE_MAX};
  Queue<Queued> events_{SIZE_MAX};
  std::atomic<int64_t> queued_ = 0;  // The length of the second.
  std::thread printer_;
  std::unique_ptr<rpc::Server> server_;
};

}  // namespace weir::driver

#endif  // WEIR_DRIVER_SESSIONS_H_
