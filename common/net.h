// Host names and addresses.

#ifndef WEIR_COMMON_NET_H_
#define WEIR_COMMON_NET_H_

#include <netdb.h>

#include <compare>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace weir {

struct Endpoint {
  std::string host;
  int port = 0;

  // Takes HOST:PORT or [IPV6]:PORT. The port may be left out if there is a default.
  static absl::StatusOr<Endpoint> Parse(std::string_view text, int default_port = -1);
  std::string ToString() const;

  friend auto operator<=>(const Endpoint&, const Endpoint&) = default;
};

// The items of a comma-separated list, without surrounding white space or empty items.
std::vector<std::string> SplitList(std::string_view text);

using AddressList = std::unique_ptr<addrinfo, decltype(&freeaddrinfo)>;

// Blocks on the resolver. Fails with Unavailable.
absl::StatusOr<AddressList> Resolve(const Endpoint& endpoint);

// A host's name in lower case, and the addresses it resolves to. Two names mean the same host if
// they share an alias. Blocks on the resolver.
std::vector<std::string> HostAliases(const std::string& host);

// Whether only this machine can reach every address of the host. Blocks on the resolver.
absl::StatusOr<bool> IsLoopback(const std::string& host);

// The address of this machine that traffic to `peer` leaves from. Sends nothing.
absl::StatusOr<std::string> LocalAddressTowards(const Endpoint& peer);

}  // namespace weir

#endif  // WEIR_COMMON_NET_H_
