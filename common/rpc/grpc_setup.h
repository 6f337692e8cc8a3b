// What both of the gRPC services need: channels, servers, TLS and the token. Only the grpc_ files
// in this folder include gRPC's headers, which are slow to compile.

#ifndef WEIR_COMMON_RPC_GRPC_SETUP_H_
#define WEIR_COMMON_RPC_GRPC_SETUP_H_

#include <grpcpp/grpcpp.h>

#include <chrono>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "common/net.h"
#include "common/rpc/credentials.h"

namespace weir::rpc {

using Arguments = std::vector<std::pair<std::string, int>>;

inline constexpr const char* kWrongToken =
    "the token is wrong or missing; give every process the same --token_file";

inline std::chrono::system_clock::time_point DeadlineIn(absl::Duration timeout) {
  return std::chrono::system_clock::now() + absl::ToChronoMicroseconds(timeout);
}

void ShowToken(const Credentials& credentials, grpc::ClientContext& context);
bool HasToken(const Credentials& credentials, const grpc::ServerContext& context);

std::shared_ptr<grpc::Channel> MakeChannel(const std::string& address,
                                           const Credentials& credentials, const Arguments& extra);

struct Listener {
  std::unique_ptr<grpc::Server> server;
  int port = 0;
};

// Starts the services that `builder` has. Fails if the credentials do not allow that address, or
// the system does not.
absl::StatusOr<Listener> StartListening(const Endpoint& listen, const Credentials& credentials,
                                        const Arguments& extra, grpc::ServerBuilder& builder);

}  // namespace weir::rpc

#endif  // WEIR_COMMON_RPC_GRPC_SETUP_H_
