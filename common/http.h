// A process's --http port.

#ifndef WEIR_COMMON_HTTP_H_
#define WEIR_COMMON_HTTP_H_

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "common/metrics.h"
#include "common/net.h"

struct MHD_Daemon;

namespace weir {

struct HttpBody {
  std::string type;
  std::string bytes;
};

// The server's one thread calls these, until it is destroyed.
struct HttpRoutes {
  std::function<absl::Status()> readiness;
  std::function<void(Metrics&)> metrics;
  // For any other path. Empty if there is nothing there.
  std::function<std::optional<HttpBody>(std::string_view path)> other{};
};

// Answers GET and HEAD for /healthz, /readyz, /metrics and the routes' own paths.
class HttpServer {
 public:
  // Logs its address. Fails with FailedPrecondition if it cannot listen there.
  static absl::StatusOr<std::unique_ptr<HttpServer>> Start(const Endpoint& address,
                                                           HttpRoutes routes);

 private:
  explicit HttpServer(HttpRoutes routes);

  HttpRoutes routes_;
  std::unique_ptr<MHD_Daemon, void (*)(MHD_Daemon*)> daemon_;
};

}  // namespace weir

#endif  // WEIR_COMMON_HTTP_H_
