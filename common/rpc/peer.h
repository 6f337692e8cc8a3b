// Moving shuffle data and blocks between executors.

#ifndef WEIR_COMMON_RPC_PEER_H_
#define WEIR_COMMON_RPC_PEER_H_

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "common/net.h"
#include "common/rpc/credentials.h"
#include "common/rpc/server.h"
#include "proto/messages.pb.h"

namespace weir::rpc {

inline constexpr size_t kChunkBytes = 1 << 20;

// Called from several threads at once.
struct PeerHandlers {
  std::function<absl::StatusOr<std::string>(const proto::FetchRequest&)> fetch;  // One chunk.
  std::function<absl::Status(const proto::Replica&)> replicate;
};

absl::StatusOr<std::unique_ptr<Server>> ServePeers(const Endpoint& listen,
                                                   const Credentials& credentials,
                                                   PeerHandlers handlers);

// Keeps a connection to each peer in use. Thread-safe.
class PeerClient {
 public:
  virtual ~PeerClient() = default;

  // Both fail with Unavailable, whatever the cause.
  virtual absl::StatusOr<std::string> Fetch(const std::string& address,
                                            const proto::FetchRequest& request,
                                            absl::Duration timeout) = 0;
  virtual absl::Status Replicate(const std::string& address, const proto::Replica& replica,
                                 absl::Duration timeout) = 0;
};

std::unique_ptr<PeerClient> MakePeerClient(const Credentials& credentials);

}  // namespace weir::rpc

#endif  // WEIR_COMMON_RPC_PEER_H_
