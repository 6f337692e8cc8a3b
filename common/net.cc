#include "common/net.h"

#include <sys/socket.h>

#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "common/file.h"
#include "common/status.h"

namespace weir {
namespace {

std::string NumericHost(const sockaddr* address, socklen_t size) {
  std::array<char, NI_MAXHOST> host{};
  getnameinfo(address, size, host.data(), host.size(), nullptr, 0, NI_NUMERICHOST);
  return host.data();
}

}  // namespace

absl::StatusOr<Endpoint> Endpoint::Parse(std::string_view text, int default_port) {
  Endpoint endpoint{std::string(text), default_port};
  const size_t colon = text.rfind(':');
  if (colon != std::string_view::npos && !text.ends_with(']')) {
    endpoint.host = text.substr(0, colon);
    if (!absl::SimpleAtoi(std::string(text.substr(colon + 1)), &endpoint.port)) endpoint.port = -1;
  }
  if (endpoint.host.starts_with('[') && endpoint.host.ends_with(']')) {
    endpoint.host = endpoint.host.substr(1, endpoint.host.size() - 2);
  }
  if (endpoint.host.empty() || endpoint.port < 0 || endpoint.port > 65535) {
    return Error(Code::kInvalidArgument, "'{}' is not HOST:PORT", text);
  }
  return endpoint;
}

std::string Endpoint::ToString() const {
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port)
                                             : fmt::format("[{}]:{}", host, port);
}

std::vector<std::string> SplitList(std::string_view text) {
  std::vector<std::string> items = absl::StrSplit(std::string(text), ',', absl::SkipWhitespace());
  for (std::string& item : items) absl::StripAsciiWhitespace(&item);
  return items;
}

absl::StatusOr<AddressList> Resolve(const Endpoint& endpoint) {
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* list = nullptr;
  const int error =
      getaddrinfo(endpoint.host.c_str(), std::to_string(endpoint.port).c_str(), &hints, &list);
  if (error != 0) {
    return Error(Code::kUnavailable, "cannot resolve {}: {}", endpoint.host, gai_strerror(error));
  }
  return AddressList(list, &freeaddrinfo);
}

std::vector<std::string> HostAliases(const std::string& host) {
  std::vector<std::string> aliases = {absl::AsciiStrToLower(host)};
  if (const auto list = Resolve({host, 0}); list.ok()) {
    for (const addrinfo* entry = list->get(); entry != nullptr; entry = entry->ai_next) {
      aliases.push_back(NumericHost(entry->ai_addr, entry->ai_addrlen));
    }
  }
  return aliases;
}

absl::StatusOr<bool> IsLoopback(const std::string& host) {
  WEIR_ASSIGN_OR_RETURN(const AddressList list, Resolve({host, 0}));
  for (const addrinfo* entry = list.get(); entry != nullptr; entry = entry->ai_next) {
    const std::string address = NumericHost(entry->ai_addr, entry->ai_addrlen);
    if (!address.starts_with("127.") && address != "::1") return false;
  }
  return true;
}

absl::StatusOr<std::string> LocalAddressTowards(const Endpoint& peer) {
  WEIR_ASSIGN_OR_RETURN(const AddressList list, Resolve(peer));
  for (const addrinfo* entry = list.get(); entry != nullptr; entry = entry->ai_next) {
    const Fd probe(socket(entry->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    sockaddr_storage storage{};
    auto* local = reinterpret_cast<sockaddr*>(&storage);
    socklen_t size = sizeof(storage);
    if (probe.valid() && connect(probe.get(), entry->ai_addr, entry->ai_addrlen) == 0 &&
        getsockname(probe.get(), local, &size) == 0) {
      return NumericHost(local, size);
    }
  }
  return SystemError(Code::kUnavailable, "no route to " + peer.host);
}

}  // namespace weir
