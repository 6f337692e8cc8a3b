// The stream between the driver and an executor. Each end pings the other, and the stream breaks
// when a peer has been silent for `timeout`: that is how a frozen or cut-off process is noticed.

#ifndef WEIR_COMMON_RPC_CONTROL_H_
#define WEIR_COMMON_RPC_CONTROL_H_

#include <functional>
#include <memory>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "common/net.h"
#include "common/rpc/credentials.h"
#include "common/rpc/server.h"
#include "proto/messages.pb.h"

namespace weir::rpc {

// One thread reads; any may send or cancel, also after the stream has ended.
template <typename In, typename Out>
class Link {
 public:
  virtual ~Link() = default;

  // Waits for a message. False once the stream has ended.
  virtual bool Read(In& message) = 0;

  // A message that cannot be delivered ends the stream, which the reader then sees.
  virtual void Send(Out message) = 0;

  virtual void Cancel() = 0;
};

// Send() never blocks.
using ExecutorLink = Link<proto::ToDriver, proto::ToExecutor>;
// Send() blocks while the driver is not reading.
using DriverLink = Link<proto::ToExecutor, proto::ToDriver>;

// Calls `session` on a thread of its own for each executor that dials and has the credentials. When
// it returns, what it sent is delivered and the stream ends.
absl::StatusOr<std::unique_ptr<Server>> ServeControl(
    const Endpoint& listen, const Credentials& credentials, absl::Duration timeout,
    std::function<void(const std::shared_ptr<ExecutorLink>&)> session);

// Tries once, for up to a second. Null if no driver answers, or TLS fails.
std::shared_ptr<DriverLink> DialDriver(const Endpoint& driver, const Credentials& credentials,
                                       absl::Duration timeout);

}  // namespace weir::rpc

#endif  // WEIR_COMMON_RPC_CONTROL_H_
