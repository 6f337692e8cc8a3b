// Moving shuffle data between executors.

#ifndef WEIR_COMMON_RPC_SHUFFLE_H_
#define WEIR_COMMON_RPC_SHUFFLE_H_

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "common/net.h"
#include "common/rpc/server.h"
#include "proto/messages.pb.h"

namespace weir::rpc {

// `fetch` returns a chunk, and is called from several threads at once.
absl::StatusOr<std::unique_ptr<Server>> ServeShuffle(
    const Endpoint& listen,
    std::function<absl::StatusOr<std::string>(const proto::FetchRequest&)> fetch);

// Keeps a connection to each peer in use. Thread-safe.
class ShuffleClient {
 public:
  virtual ~ShuffleClient() = default;

  // Fails with Unavailable, whatever the cause.
  virtual absl::StatusOr<std::string> Fetch(const std::string& address,
                                            const proto::FetchRequest& request,
                                            absl::Duration timeout) = 0;
};

std::unique_ptr<ShuffleClient> MakeShuffleClient();

}  // namespace weir::rpc

#endif  // WEIR_COMMON_RPC_SHUFFLE_H_
