// control.h on gRPC. The driver's end uses the asynchronous API, so that one thread serves all the
// streams. That thread also answers the executors' pings, and so must never wait.

#include <deque>
#include <thread>
#include <utility>
#include <vector>

#include "common/mutex.h"
#include "common/rpc/control.h"
#include "common/rpc/grpc_setup.h"
#include "common/status.h"
#include "proto/services.grpc.pb.h"

namespace weir::rpc {
namespace {

constexpr size_t kMaxUnsentMessages = 16384;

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

// The tag of an operation on the completion queue, which is called once and then deleted.
using Completion = std::function<void(bool ok)>;

struct ServerCall {
  grpc::ServerContext context;
  grpc::ServerAsyncReaderWriter<proto::ToExecutor, proto::ToDriver> stream{&context};
};

// gRPC allows one read and one write at a time, and each keeps the link alive while it lasts. The
// call is freed as soon as the stream is over, so a link may outlive its server.
class GrpcExecutorLink final : public ExecutorLink,
                               public std::enable_shared_from_this<GrpcExecutorLink> {
 public:
  explicit GrpcExecutorLink(std::unique_ptr<ServerCall> call) : call_(std::move(call)) {}
  ~GrpcExecutorLink() override { Cancel(); }

  void Read(Reader reader) override {
    {
      const MutexLock lock(mutex_);
      if (!ended_) {
        reading_ = true;
        call_->stream.Read(&incoming_,
                           new Completion([self = shared_from_this(), reader = std::move(reader)](
                                              bool ok) { reader(self->OnRead(ok)); }));
        return;
      }
    }
    reader(std::nullopt);
  }

  void Send(proto::ToExecutor message) override {
    const MutexLock lock(mutex_);
    if (ended_) return;
    if (!writing_) return Write(message);
    if (unsent_.size() >= kMaxUnsentMessages) return End();
    unsent_.push_back(std::move(message));
  }

  void SendLast(proto::ToExecutor message) override {
    const MutexLock lock(mutex_);
    if (ended_) return;
    closing_ = true;
    if (!writing_) return Write(message);
    unsent_.push_back(std::move(message));
  }

  void Cancel() override {
    const MutexLock lock(mutex_);
    End();
  }

 private:
  void Write(const proto::ToExecutor& message) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    writing_ = true;
    auto* then = new Completion(std::bind_front(&GrpcExecutorLink::OnWritten, shared_from_this()));
    if (!closing_ || !unsent_.empty()) return call_->stream.Write(message, then);
    finishing_ = true;
    call_->stream.WriteAndFinish(message, {}, grpc::Status::OK, then);
  }

  void OnWritten(bool ok) {
    const MutexLock lock(mutex_);
    writing_ = false;
    ended_ |= finishing_;  // To cancel it now could lose the last message.
    if (!ok || ended_) return End();
    if (unsent_.empty()) return;
    const proto::ToExecutor next = std::move(unsent_.front());
    unsent_.pop_front();
    Write(next);
  }

  std::optional<proto::ToDriver> OnRead(bool ok) {
    const MutexLock lock(mutex_);
    reading_ = false;
    if (!ok || ended_) End();
    return ok ? std::optional(std::move(incoming_)) : std::nullopt;
  }

  void End() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    if (!std::exchange(ended_, true)) call_->context.TryCancel();
    unsent_.clear();
    if (!reading_ && !writing_) call_.reset();
  }

  Mutex mutex_;
  std::unique_ptr<ServerCall> call_ ABSL_GUARDED_BY(mutex_);
  proto::ToDriver incoming_ ABSL_GUARDED_BY(mutex_);
  std::deque<proto::ToExecutor> unsent_ ABSL_GUARDED_BY(mutex_);
  bool reading_ ABSL_GUARDED_BY(mutex_) = false;
  bool writing_ ABSL_GUARDED_BY(mutex_) = false;
  bool closing_ ABSL_GUARDED_BY(mutex_) = false;    // The last message has been given.
  bool finishing_ ABSL_GUARDED_BY(mutex_) = false;  // It is being written.
  bool ended_ ABSL_GUARDED_BY(mutex_) = false;      // No operation may start.
};

class ControlServer final : public Server {
 public:
  ControlServer(Credentials credentials, OnDial on_dial)
      : credentials_(std::move(credentials)), on_dial_(std::move(on_dial)) {}

  // No operation may start once the queue is shut down, so every link is ended first.
  ~ControlServer() override {
    {
      const MutexLock lock(mutex_);
      stopping_ = true;
      for (const std::weak_ptr<ExecutorLink>& known : links_) {
        if (const std::shared_ptr<ExecutorLink> link = known.lock()) link->Cancel();
      }
    }
    if (listener_.server != nullptr) listener_.server->Shutdown(DeadlineIn(absl::ZeroDuration()));
    queue_->Shutdown();
    poller_.join();
  }

  absl::Status Start(const Endpoint& listen, absl::Duration timeout) {
    grpc::ServerBuilder builder;
    builder.RegisterService(&service_);
    queue_ = builder.AddCompletionQueue();
    absl::StatusOr<Listener> listener =
        StartListening(listen, credentials_, ControlArguments(timeout), builder);
    poller_ = std::thread(&ControlServer::Poll, this);
    WEIR_ASSIGN_OR_RETURN(listener_, std::move(listener));
    const MutexLock lock(mutex_);
    Accept();
    return absl::OkStatus();
  }

  int port() const override { return listener_.port; }

 private:
  void Poll() {
    void* tag = nullptr;
    bool ok = false;
    while (queue_->Next(&tag, &ok))
      (*std::unique_ptr<Completion>(static_cast<Completion*>(tag)))(ok);
  }

  void Accept() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    next_ = std::make_unique<ServerCall>();
    service_.RequestSession(&next_->context, &next_->stream, queue_.get(), queue_.get(),
                            new Completion(std::bind_front(&ControlServer::OnAccepted, this)));
  }

  void OnAccepted(bool ok) {
    std::shared_ptr<ExecutorLink> link;
    bool has_token = false;
    {
      const MutexLock lock(mutex_);
      std::unique_ptr<ServerCall> call = std::move(next_);
      if (stopping_) return;
      Accept();
      if (!ok) return;
      has_token = HasToken(credentials_, call->context);
      link = std::make_shared<GrpcExecutorLink>(std::move(call));
      std::erase_if(links_, std::mem_fn(&std::weak_ptr<ExecutorLink>::expired));
      links_.push_back(link);
    }
    if (has_token) return on_dial_(link);
    proto::ToExecutor refusal;
    refusal.mutable_refusal()->set_reason(kWrongToken);
    link->SendLast(std::move(refusal));
  }

  const Credentials credentials_;
  const OnDial on_dial_;
  proto::Control::AsyncService service_;
  std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  Listener listener_;
  Mutex mutex_;
  std::unique_ptr<ServerCall> next_ ABSL_GUARDED_BY(mutex_);  // For the next executor to dial.
  std::vector<std::weak_ptr<ExecutorLink>> links_ ABSL_GUARDED_BY(mutex_);
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::thread poller_;
};

class GrpcDriverLink final : public DriverLink {
 public:
  GrpcDriverLink(const std::shared_ptr<grpc::Channel>& channel, const Credentials& credentials)
      : stub_(channel) {
    ShowToken(credentials, context_);
    stream_ = stub_.Session(&context_);
  }

  ~GrpcDriverLink() override {
    context_.TryCancel();
    stream_->Finish();
  }

  bool Read(proto::ToExecutor& message) override { return stream_->Read(&message); }

  void Send(proto::ToDriver message) override {
    const MutexLock lock(write_mutex_);
    // A write fails only once the stream has ended, and a refusal may be waiting to be read.
    stream_->Write(message);
  }

  void Cancel() override { context_.TryCancel(); }

 private:
  proto::Control::Stub stub_;
  grpc::ClientContext context_;
  Mutex write_mutex_;
  std::unique_ptr<grpc::ClientReaderWriter<proto::ToDriver, proto::ToExecutor>> stream_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Server>> ServeControl(const Endpoint& listen,
                                                     const Credentials& credentials,
                                                     absl::Duration timeout, OnDial on_dial) {
  auto server = std::make_unique<ControlServer>(credentials, std::move(on_dial));
  WEIR_RETURN_IF_ERROR(server->Start(listen, timeout));
  return server;
}

std::shared_ptr<DriverLink> DialDriver(const Endpoint& driver, const Credentials& credentials,
                                       absl::Duration timeout) {
  const auto channel = MakeChannel(driver.ToString(), credentials, ControlArguments(timeout));
  const auto deadline = DeadlineIn(absl::Seconds(1));
  for (auto state = channel->GetState(true); state != GRPC_CHANNEL_READY;
       state = channel->GetState(true)) {
    if (state == GRPC_CHANNEL_TRANSIENT_FAILURE || !channel->WaitForStateChange(state, deadline)) {
      return nullptr;
    }
  }
  return std::make_shared<GrpcDriverLink>(channel, credentials);
}

}  // namespace weir::rpc
