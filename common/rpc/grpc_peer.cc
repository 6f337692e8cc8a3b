// peer.h on gRPC.

#include <map>
#include <utility>

#include "common/mutex.h"
#include "common/rpc/grpc_setup.h"
#include "common/rpc/peer.h"
#include "common/status.h"
#include "proto/services.grpc.pb.h"

namespace weir::rpc {
namespace {

class PeerServer final : public Server, proto::Peer::Service {
 public:
  PeerServer(Credentials credentials, PeerHandlers handlers)
      : credentials_(std::move(credentials)), handlers_(std::move(handlers)) {}

  ~PeerServer() override {
    if (listener_.server != nullptr) listener_.server->Shutdown(DeadlineIn(absl::ZeroDuration()));
  }

  absl::Status Start(const Endpoint& listen) {
    grpc::ServerBuilder builder;
    // With the default of two, a burst of calls starts and ends a thread for each.
    builder.SetSyncServerOption(grpc::ServerBuilder::MAX_POLLERS, 16);
    builder.RegisterService(this);
    WEIR_ASSIGN_OR_RETURN(listener_, StartListening(listen, credentials_, {}, builder));
    return absl::OkStatus();
  }

  int port() const override { return listener_.port; }

  grpc::Status Fetch(grpc::ServerContext* context, const proto::FetchRequest* request,
                     proto::FetchResponse* response) override {
    if (!HasToken(credentials_, *context)) return {grpc::UNAUTHENTICATED, kWrongToken};
    absl::StatusOr<std::string> chunk = handlers_.fetch(*request);
    if (!chunk.ok()) return {grpc::NOT_FOUND, ToText(chunk.status())};
    response->set_chunk(*std::move(chunk));
    return grpc::Status::OK;
  }

  grpc::Status Replicate(grpc::ServerContext* context, const proto::Replica* replica,
                         proto::FetchResponse* /*response*/) override {
    if (!HasToken(credentials_, *context)) return {grpc::UNAUTHENTICATED, kWrongToken};
    const absl::Status status = handlers_.replicate(*replica);
    return status.ok() ? grpc::Status::OK : grpc::Status(grpc::UNAVAILABLE, ToText(status));
  }

 private:
  const Credentials credentials_;
  const PeerHandlers handlers_;
  Listener listener_;
};

class GrpcPeerClient final : public PeerClient {
 public:
  explicit GrpcPeerClient(Credentials credentials) : credentials_(std::move(credentials)) {}

  absl::StatusOr<std::string> Fetch(const std::string& address, const proto::FetchRequest& request,
                                    absl::Duration timeout) override {
    return Call(address, &proto::Peer::Stub::Fetch, request, timeout);
  }

  absl::Status Replicate(const std::string& address, const proto::Replica& replica,
                         absl::Duration timeout) override {
    return Call(address, &proto::Peer::Stub::Replicate, replica, timeout).status();
  }

 private:
  template <typename Method, typename Request>
  absl::StatusOr<std::string> Call(const std::string& address, Method method,
                                   const Request& request, absl::Duration timeout) {
    grpc::ClientContext context;
    context.set_deadline(DeadlineIn(timeout));
    ShowToken(credentials_, context);
    proto::FetchResponse response;
    const grpc::Status status = std::invoke(method, StubFor(address), &context, request, &response);
    if (status.ok()) return std::move(*response.mutable_chunk());
    const MutexLock lock(mutex_);
    peers_.erase(address);
    return Error(Code::kUnavailable, "executor {}: {}", address, status.error_message());
  }

  struct Peer {
    std::shared_ptr<proto::Peer::Stub> stub;
    absl::Time last_used;
  };

  std::shared_ptr<proto::Peer::Stub> StubFor(const std::string& address) {
    const absl::Time now = Now();
    const MutexLock lock(mutex_);
    if (!peers_.contains(address)) {
      std::erase_if(peers_, [now](const auto& entry) {
        return now - entry.second.last_used > absl::Minutes(1);
      });
      peers_[address].stub = proto::Peer::NewStub(MakeChannel(address, credentials_, {}));
    }
    Peer& peer = peers_[address];
    peer.last_used = now;
    return peer.stub;
  }

  const Credentials credentials_;
  Mutex mutex_;
  std::map<std::string, Peer> peers_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

absl::StatusOr<std::unique_ptr<Server>> ServePeers(const Endpoint& listen,
                                                   const Credentials& credentials,
                                                   PeerHandlers handlers) {
  auto server = std::make_unique<PeerServer>(credentials, std::move(handlers));
  WEIR_RETURN_IF_ERROR(server->Start(listen));
  return server;
}

std::unique_ptr<PeerClient> MakePeerClient(const Credentials& credentials) {
  return std::make_unique<GrpcPeerClient>(credentials);
}

}  // namespace weir::rpc
