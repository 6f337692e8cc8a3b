// control.h and peer.h on gRPC. No other file includes its headers, which are slow to compile.

#include <grpcpp/grpcpp.h>

#include <chrono>
#include <map>
#include <thread>
#include <utility>
#include <vector>

#include "absl/synchronization/mutex.h"
#include "common/mutex.h"
#include "common/queue.h"
#include "common/rpc/control.h"
#include "common/rpc/peer.h"
#include "common/status.h"
#include "proto/services.grpc.pb.h"

namespace weir::rpc {
namespace {

using Arguments = std::vector<std::pair<std::string, int>>;

auto DeadlineIn(absl::Duration timeout) {
  return std::chrono::system_clock::now() + absl::ToChronoMicroseconds(timeout);
}

Arguments ControlArguments(absl::Duration timeout) {
  const auto ms = static_cast<int>(absl::ToInt64Milliseconds(timeout));
  return {{GRPC_ARG_KEEPALIVE_TIME_MS, ms / 5},
          {GRPC_ARG_KEEPALIVE_TIMEOUT_MS, ms - ms / 5},
          {GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0},
          {GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 0},
          {GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0},
          // Probing for a window size would add a ping to most batches.
          {GRPC_ARG_HTTP2_BDP_PROBE, 0},
          {GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, 4 << 20},
          {GRPC_ARG_ENABLE_CHANNELZ, 0}};
}

// Distributions build Abseil with its deadlock detector on, which records a stack trace for the
// locks that gRPC takes in every call.
void DisableDeadlockDetector() {
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
}

std::shared_ptr<grpc::Channel> MakeChannel(const std::string& address, const Arguments& extra) {
  DisableDeadlockDetector();
  grpc::ChannelArguments arguments;
  for (const auto& [name, value] : extra) arguments.SetInt(name, value);
  arguments.SetMaxReceiveMessageSize(kMaxMessageBytes);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  // A new channel must not inherit the reconnect backoff of the one that it replaces.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  return grpc::CreateCustomChannel("dns:///" + address, grpc::InsecureChannelCredentials(),
                                   arguments);
}

class GrpcServer final : public Server {
 public:
  static absl::StatusOr<std::unique_ptr<Server>> Start(const Endpoint& listen,
                                                       std::unique_ptr<grpc::Service> service,
                                                       const Arguments& extra) {
    DisableDeadlockDetector();
    auto self = std::make_unique<GrpcServer>();
    grpc::ServerBuilder builder;
    for (const auto& [name, value] : extra) builder.AddChannelArgument(name, value);
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    builder.SetMaxReceiveMessageSize(kMaxMessageBytes);
    // With the default of two, a burst of calls starts and ends a thread for each.
    builder.SetSyncServerOption(grpc::ServerBuilder::MAX_POLLERS, 16);
    builder.AddListeningPort(listen.ToString(), grpc::InsecureServerCredentials(), &self->port_);
    builder.RegisterService(service.get());
    self->service_ = std::move(service);
    self->server_ = builder.BuildAndStart();
    if (self->server_ == nullptr) {
      return Error(Code::kFailedPrecondition,
                   "cannot listen on {}; the port may be taken, or the host not this machine",
                   listen.ToString());
    }
    return self;
  }

  ~GrpcServer() override {
    if (server_ != nullptr) server_->Shutdown(DeadlineIn(absl::ZeroDuration()));
  }

  int port() const override { return port_; }

 private:
  std::unique_ptr<grpc::Service> service_;
  std::unique_ptr<grpc::Server> server_;
  int port_ = 0;
};

using ServerStream = grpc::ServerReaderWriter<proto::ToExecutor, proto::ToDriver>;

// Writes on its own thread, so that a frozen executor cannot hold up the driver.
class GrpcExecutorLink final : public ExecutorLink {
 public:
  GrpcExecutorLink(grpc::ServerContext* context, ServerStream* stream)
      : context_(context), stream_(stream), writer_([this] {
          while (const auto message = outbox_.Pop()) {
            if (!stream_->Write(*message)) return Cancel();
          }
        }) {}

  bool Read(proto::ToDriver& message) override { return stream_->Read(&message); }

  void Send(proto::ToExecutor message) override {
    if (!outbox_.Push(std::move(message), absl::InfinitePast())) Cancel();
  }

  void Cancel() override {
    const MutexLock lock(mutex_);
    if (context_ != nullptr) context_->TryCancel();
  }

  // Must come before the handler returns, which ends the life of the context and the stream.
  void Detach() {
    outbox_.Close();
    writer_.join();
    const MutexLock lock(mutex_);
    context_ = nullptr;
  }

 private:
  Mutex mutex_;
  grpc::ServerContext* context_ ABSL_GUARDED_BY(mutex_);
  ServerStream* stream_;
  Queue<proto::ToExecutor> outbox_{16384};
  std::thread writer_;
};

class ControlService final : public proto::Control::Service {
 public:
  explicit ControlService(std::function<void(const std::shared_ptr<ExecutorLink>&)> session)
      : session_(std::move(session)) {}

  grpc::Status Session(grpc::ServerContext* context, ServerStream* stream) override {
    const auto link = std::make_shared<GrpcExecutorLink>(context, stream);
    session_(link);
    link->Detach();
    return grpc::Status::OK;
  }

 private:
  std::function<void(const std::shared_ptr<ExecutorLink>&)> session_;
};

class GrpcDriverLink final : public DriverLink {
 public:
  explicit GrpcDriverLink(const std::shared_ptr<grpc::Channel>& channel)
      : stub_(channel), stream_(stub_.Session(&context_)) {}

  ~GrpcDriverLink() override {
    context_.TryCancel();
    stream_->Finish();
  }

  bool Read(proto::ToExecutor& message) override { return stream_->Read(&message); }

  void Send(proto::ToDriver message) override {
    const MutexLock lock(write_mutex_);
    if (!stream_->Write(message)) Cancel();
  }

  void Cancel() override { context_.TryCancel(); }

 private:
  proto::Control::Stub stub_;
  grpc::ClientContext context_;
  Mutex write_mutex_;
  std::unique_ptr<grpc::ClientReaderWriter<proto::ToDriver, proto::ToExecutor>> stream_;
};

class PeerService final : public proto::Peer::Service {
 public:
  explicit PeerService(PeerHandlers handlers) : handlers_(std::move(handlers)) {}

  grpc::Status Fetch(grpc::ServerContext* /*context*/, const proto::FetchRequest* request,
                     proto::FetchResponse* response) override {
    absl::StatusOr<std::string> chunk = handlers_.fetch(*request);
    if (!chunk.ok()) return {grpc::NOT_FOUND, ToText(chunk.status())};
    response->set_chunk(*std::move(chunk));
    return grpc::Status::OK;
  }

  grpc::Status Replicate(grpc::ServerContext* /*context*/, const proto::Replica* replica,
                         proto::FetchResponse* /*response*/) override {
    const absl::Status status = handlers_.replicate(*replica);
    return status.ok() ? grpc::Status::OK : grpc::Status(grpc::UNAVAILABLE, ToText(status));
  }

 private:
  const PeerHandlers handlers_;
};

class GrpcPeerClient final : public PeerClient {
 public:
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
      peers_[address].stub = proto::Peer::NewStub(MakeChannel(address, {}));
    }
    Peer& peer = peers_[address];
    peer.last_used = now;
    return peer.stub;
  }

  Mutex mutex_;
  std::map<std::string, Peer> peers_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

absl::StatusOr<std::unique_ptr<Server>> ServeControl(
    const Endpoint& listen, absl::Duration timeout,
    std::function<void(const std::shared_ptr<ExecutorLink>&)> session) {
  return GrpcServer::Start(listen, std::make_unique<ControlService>(std::move(session)),
                           ControlArguments(timeout));
}

std::shared_ptr<DriverLink> DialDriver(const Endpoint& driver, absl::Duration timeout) {
  const auto channel = MakeChannel(driver.ToString(), ControlArguments(timeout));
  const auto deadline = DeadlineIn(absl::Seconds(1));
  for (auto state = channel->GetState(true); state != GRPC_CHANNEL_READY;
       state = channel->GetState(true)) {
    if (state == GRPC_CHANNEL_TRANSIENT_FAILURE || !channel->WaitForStateChange(state, deadline)) {
      return nullptr;
    }
  }
  return std::make_shared<GrpcDriverLink>(channel);
}

absl::StatusOr<std::unique_ptr<Server>> ServePeers(const Endpoint& listen, PeerHandlers handlers) {
  return GrpcServer::Start(listen, std::make_unique<PeerService>(std::move(handlers)), {});
}

std::unique_ptr<PeerClient> MakePeerClient() { return std::make_unique<GrpcPeerClient>(); }

}  // namespace weir::rpc
