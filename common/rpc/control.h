// The stream between the driver and an executor. Each end pings the other, and the stream breaks
// when a peer has been silent for `timeout`: that is how a frozen or cut-off process is noticed.

#ifndef WEIR_COMMON_RPC_CONTROL_H_
#define WEIR_COMMON_RPC_CONTROL_H_

#include <functional>
#include <memory>
#include <optional>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "common/net.h"
#include "common/rpc/credentials.h"
#include "common/rpc/server.h"
#include "proto/messages.pb.h"

namespace weir::rpc {

// The driver's end. No call waits. Any thread may call, also after the stream or its server has
// ended.
class ExecutorLink {
 public:
  // Takes a message, or none once the stream has ended.
  using Reader = std::function<void(std::optional<proto::ToDriver>)>;

  virtual ~ExecutorLink() = default;

  // Calls `reader` once: on the server's thread, where it must not wait, or at once if the stream
  // has ended. Do not call it again before that. An executor that is not read is held back.
  virtual void Read(Reader reader) = 0;

  // A message that cannot be delivered ends the stream, which the reader then sees.
  virtual void Send(proto::ToExecutor message) = 0;

  // Ends the stream once the message is delivered. Send nothing after it.
  virtual void SendLast(proto::ToExecutor message) = 0;

  virtual void Cancel() = 0;
};

// The executor's end. One thread reads; any may send or cancel, also after the stream has ended.
class DriverLink {
 public:
  virtual ~DriverLink() = default;

  // Waits for a message. False once the stream has ended.
  virtual bool Read(proto::ToExecutor& message) = 0;

  // Waits while the driver is not reading. A message that cannot be delivered ends the stream.
  virtual void Send(proto::ToDriver message) = 0;

  virtual void Cancel() = 0;
};

using OnDial = std::function<void(const std::shared_ptr<ExecutorLink>&)>;

// Serves all streams from one thread. That calls `on_dial`, which must not wait, for each executor
// that dials and has the credentials. A stream ends when nothing holds, reads or writes its link.
absl::StatusOr<std::unique_ptr<Server>> ServeControl(const Endpoint& listen,
                                                     const Credentials& credentials,
                                                     absl::Duration timeout, OnDial on_dial);

// Tries once, for up to a second. Null if no driver answers, or TLS fails.
std::shared_ptr<DriverLink> DialDriver(const Endpoint& driver, const Credentials& credentials,
                                       absl::Duration timeout);

}  // namespace weir::rpc

#endif  // WEIR_COMMON_RPC_CONTROL_H_
