#include "common/rpc/grpc_setup.h"

#include <grpcpp/resource_quota.h>

#include <mutex>
#include <thread>

#include "absl/strings/match.h"
#include "absl/synchronization/mutex.h"
#include "absl/time/clock.h"
#include "common/clock.h"
#include "common/log.h"
#include "common/mutex.h"
#include "common/rpc/server.h"
#include "common/status.h"

// Wakes gRPC's timer thread. It is in no public header, so another version may lack it.
[[gnu::weak]] void grpc_kick_poller();  // NOLINT(readability-identifier-naming)

namespace weir::rpc {
namespace {

constexpr const char* kTokenHeader = "weir-token";

// gRPC's timer thread sleeps until a time of day. If the clock is set back by an hour, no keepalive
// or deadline would fire for an hour, and a frozen peer would hold the job up for as long.
[[noreturn]] void WakeTimersIfClockIsSetBack() {
  const auto lead = [] { return absl::FromChrono(std::chrono::system_clock::now()) - Now(); };
  for (absl::Duration before = lead();;) {
    absl::SleepFor(absl::Milliseconds(500));
    const absl::Duration now = lead();
    if (std::exchange(before, now) - now < absl::Milliseconds(50)) continue;
    grpc_init();  // It shuts down whenever there is no channel.
    grpc_kick_poller();
    grpc_shutdown();
  }
}

void PrepareGrpc() {
  static std::once_flag once;
  if (grpc_kick_poller != nullptr)
    std::call_once(once, [] { std::thread(WakeTimersIfClockIsSetBack).detach(); });
  // Distributions build Abseil with its deadlock detector on, which records a stack trace for the
  // locks that gRPC takes in every call.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
#if !defined(GRPC_CPP_VERSION_MINOR) || GRPC_CPP_VERSION_MINOR < 65
  // These versions log each failed handshake, and an executor dials many times a second.
  gpr_set_log_function([](gpr_log_func_args* entry) {
    static Mutex mutex;
    static LogThrottle throttle;
    const MutexLock lock(mutex);
    // Its last words before it aborts must not be held back.
    if (absl::StartsWith(entry->message, "assertion failed"))
      return LogLine(Severity::kError, fmt::format("gRPC: {}", entry->message));
    if (!throttle.Allow(Now())) return;
    const bool tls =
        absl::StrContains(entry->file, "/tsi/") || absl::StrContains(entry->file, "/security/");
    LogWarning("gRPC: {}{}", entry->message,
               tls ? "; a bad certificate, or TLS at only one end: see the --tls_ flags" : "");
  });
#endif
}

std::shared_ptr<grpc::ChannelCredentials> ClientSide(const Credentials& credentials) {
  if (credentials.key.empty()) return grpc::InsecureChannelCredentials();
  return grpc::SslCredentials({credentials.authorities, credentials.key, credentials.certificate});
}

std::shared_ptr<grpc::ServerCredentials> ServerSide(const Credentials& credentials) {
  if (credentials.key.empty()) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions options(
      GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  options.pem_root_certs = credentials.authorities;
  options.pem_key_cert_pairs.push_back({credentials.key, credentials.certificate});
  return grpc::SslServerCredentials(options);
}

}  // namespace

void ShowToken(const Credentials& credentials, grpc::ClientContext& context) {
  if (!credentials.token.empty()) context.AddMetadata(kTokenHeader, credentials.token);
}

bool HasToken(const Credentials& credentials, const grpc::ServerContext& context) {
  const auto header = context.client_metadata().find(kTokenHeader);
  if (header == context.client_metadata().end()) return credentials.Admits("");
  return credentials.Admits({header->second.data(), header->second.size()});
}

std::shared_ptr<grpc::Channel> MakeChannel(const std::string& address,
                                           const Credentials& credentials, const Arguments& extra) {
  PrepareGrpc();
  grpc::ChannelArguments arguments;
  for (const auto& [name, value] : extra) arguments.SetInt(name, value);
  arguments.SetMaxReceiveMessageSize(kMaxMessageBytes);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  // A new channel must not inherit the reconnect backoff of the one that it replaces.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  if (!credentials.server_name.empty()) arguments.SetSslTargetNameOverride(credentials.server_name);
  return grpc::CreateCustomChannel("dns:///" + address, ClientSide(credentials), arguments);
}

absl::StatusOr<Listener> StartListening(const Endpoint& listen, const Credentials& credentials,
                                        const Arguments& extra, grpc::ServerBuilder& builder) {
  WEIR_RETURN_IF_ERROR(credentials.CheckListening(listen));
  PrepareGrpc();
  for (const auto& [name, value] : extra) builder.AddChannelArgument(name, value);
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.SetMaxReceiveMessageSize(kMaxMessageBytes);
  // A request is read before its token can be checked.
  builder.SetResourceQuota(grpc::ResourceQuota().Resize(size_t{16} * kMaxMessageBytes));
  Listener listener;
  builder.AddListeningPort(listen.ToString(), ServerSide(credentials), &listener.port);
  listener.server = builder.BuildAndStart();
  if (listener.server != nullptr) return listener;
  return Error(Code::kFailedPrecondition,
               "cannot listen on {}; the port may be taken, or the host not this machine",
               listen.ToString());
}

}  // namespace weir::rpc
