#include "common/kafka/connection.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "common/clock.h"
#include "common/kafka/wire.h"
#include "common/status.h"

namespace weir::kafka {
namespace {

// Version 0 is answered by every broker, and is the one request here with an untagged header.
constexpr Api kApiVersions{"ApiVersions", 18, 0, 0};
constexpr std::string_view kClientId = "weir";

}  // namespace

absl::StatusOr<int16_t> Connection::Negotiate(const Api& api, absl::Time deadline) {
  // With no request in flight, a readable socket is one that the broker has closed.
  pollfd idle{socket_.get(), POLLIN, 0};
  if (!socket_.valid() || poll(&idle, 1, 0) != 0) {
    WEIR_RETURN_IF_ERROR(Connect(deadline));
    WEIR_RETURN_IF_ERROR(ReadVersions(deadline));
  }
  const auto [oldest, newest] = versions_[api.key];
  const int16_t version = std::min(newest, api.max_version);
  if (version < std::max(oldest, api.min_version)) {
    return Error(Code::kFailedPrecondition,
                 "broker {} speaks {} versions {} to {}, and the native reader needs {} (Kafka 2.8 "
                 "or later); use --reader=librdkafka",
                 broker_.ToString(), api.name, oldest, newest, api.min_version);
  }
  return version;
}

absl::Status Connection::Connect(absl::Time deadline) {
  WEIR_ASSIGN_OR_RETURN(const AddressList addresses, Resolve(broker_));
  absl::Status status;
  for (const addrinfo* entry = addresses.get(); entry != nullptr; entry = entry->ai_next) {
    socket_ = Fd(socket(entry->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    if (!socket_.valid() ||
        (connect(socket_.get(), entry->ai_addr, entry->ai_addrlen) != 0 && errno != EINPROGRESS)) {
      status = Close(SystemError(Code::kUnavailable, "cannot connect"));
      continue;
    }
    status = Await(POLLOUT, deadline);
    if (!status.ok()) continue;
    int error = 0;
    socklen_t size = sizeof(error);
    getsockopt(socket_.get(), SOL_SOCKET, SO_ERROR, &error, &size);
    if (error == 0) {
      const int on = 1;
      setsockopt(socket_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
      break;
    }
    errno = error;
    status = Close(SystemError(Code::kUnavailable, "cannot connect"));
  }
  return status;
}

absl::Status Connection::ReadVersions(absl::Time deadline) {
  WEIR_RETURN_IF_ERROR(Send(kApiVersions, 0, "", deadline));
  WEIR_ASSIGN_OR_RETURN(const std::string response, Receive(deadline));
  WireReader in(response);
  const int16_t error = in.Int16();
  versions_.clear();
  for (int32_t left = in.Int32(); left > 0 && in.ok(); --left) {
    auto& [oldest, newest] = versions_[in.Int16()];
    oldest = in.Int16();
    newest = in.Int16();
  }
  if (error != 0 || !in.ok()) return Close(absl::UnavailableError("bad ApiVersions response"));
  return absl::OkStatus();
}

absl::Status Connection::Send(const Api& api, int16_t version, std::string_view body,
                              absl::Time deadline) {
  correlation_id_ = correlation_id_ % 1'000'000'000 + 1;
  WireWriter header;
  header.Int16(api.key);
  header.Int16(version);
  header.Int32(correlation_id_);
  header.Int16(kClientId.size());
  header.Raw(kClientId);
  if (api.key != kApiVersions.key) header.NoTags();
  WireWriter request;
  request.Int32(static_cast<int32_t>(header.bytes().size() + body.size()));
  request.Raw(header.bytes());
  request.Raw(body);

  for (std::string_view left = request.bytes(); !left.empty();) {
    const ssize_t sent = send(socket_.get(), left.data(), left.size(), MSG_NOSIGNAL);
    if (sent >= 0) {
      left.remove_prefix(static_cast<size_t>(sent));
    } else if (errno == EAGAIN) {
      WEIR_RETURN_IF_ERROR(Await(POLLOUT, deadline));
    } else {
      return Close(SystemError(Code::kUnavailable, "cannot send"));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<size_t> Connection::ReceiveSize(absl::Time deadline) {
  std::array<char, 8> header{};
  WEIR_RETURN_IF_ERROR(ReceiveInto(header, deadline));
  WireReader in({header.data(), header.size()});
  const int32_t size = in.Int32();
  if (in.Int32() != correlation_id_ || size < 4) {
    return Close(absl::UnavailableError("the answer is not Kafka's plaintext protocol"));
  }
  if (size > kMaxResponseBytes) {
    return Close(Error(Code::kResourceExhausted, "a response of {} bytes is over the limit of {}",
                       size, kMaxResponseBytes));
  }
  return static_cast<size_t>(size - 4);
}

absl::Status Connection::ReceiveInto(std::span<char> buffer, absl::Time deadline) {
  while (!buffer.empty()) {
    const ssize_t count = recv(socket_.get(), buffer.data(), buffer.size(), 0);
    if (count > 0) {
      buffer = buffer.subspan(static_cast<size_t>(count));
    } else if (count == 0) {
      return Close(absl::UnavailableError("the connection was closed"));
    } else if (errno == EAGAIN) {
      WEIR_RETURN_IF_ERROR(Await(POLLIN, deadline));
    } else {
      return Close(SystemError(Code::kUnavailable, "cannot receive"));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> Connection::Receive(absl::Time deadline) {
  WEIR_ASSIGN_OR_RETURN(const size_t size, ReceiveSize(deadline));
  std::string response(size, '\0');
  WEIR_RETURN_IF_ERROR(ReceiveInto(response, deadline));
  return response;
}

absl::Status Connection::Await(int16_t events, absl::Time deadline) {
  std::array<pollfd, 2> waits = {{{socket_.get(), events, 0}, {interrupt_, POLLIN, 0}}};
  const auto left = static_cast<int>(std::max<int64_t>(ToInt64Milliseconds(deadline - Now()), 0));
  if (TEMP_FAILURE_RETRY(poll(waits.data(), waits.size(), left)) <= 0) {
    return Close(absl::UnavailableError("no answer in time"));
  }
  return waits[1].revents == 0 ? absl::OkStatus() : Close(absl::CancelledError("interrupted"));
}

absl::Status Connection::Close(const absl::Status& why) {
  socket_ = Fd();
  return Annotate(why, "broker " + broker_.ToString());
}

}  // namespace weir::kafka
