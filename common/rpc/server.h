#ifndef WEIR_COMMON_RPC_SERVER_H_
#define WEIR_COMMON_RPC_SERVER_H_

#include <cstddef>

namespace weir::rpc {

inline constexpr int kMaxMessageBytes = 64 << 20;
inline constexpr size_t kMaxErrorBytes = 8 << 10;

// A listening service. Destroying it cancels its calls and waits for their handlers.
class Server {
 public:
  virtual ~Server() = default;

  // The one that the system chose, if port 0 was asked for.
  virtual int port() const = 0;
};

}  // namespace weir::rpc

#endif  // WEIR_COMMON_RPC_SERVER_H_
