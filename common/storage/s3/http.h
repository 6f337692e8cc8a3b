// One try of one HTTP request.

#ifndef WEIR_COMMON_STORAGE_S3_HTTP_H_
#define WEIR_COMMON_STORAGE_S3_HTTP_H_

#include <cstddef>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "common/mutex.h"

namespace weir::s3 {

// Headers, whose names are in lower case, or parameters, or settings.
using Fields = std::map<std::string, std::string>;

// Empty if there is no such field.
std::string ValueOf(const Fields& fields, const std::string& name);

// As "a=1&b=2", sorted and percent-encoded.
std::string QueryText(const Fields& parameters);

// What a server said, made fit for a message: short, on one line, and without `secrets`.
std::string Quotable(std::string text, std::initializer_list<std::string_view> secrets);

// May be empty, for a caller that never does.
using GivesUp = std::function<bool()>;
inline constexpr absl::Duration kGivesUpPeriod = absl::Milliseconds(50);

// Cancelled if it gives up.
absl::Status CheckGivesUp(const GivesUp& gives_up);

inline constexpr size_t kSmallAnswerBytes = 64 << 10;

struct HttpRequest {
  std::string method = "GET";
  std::string url{};
  Fields headers{};
  std::string_view body{};
  // For the body of a success. That of a failure is cut off at kSmallAnswerBytes.
  size_t answer_limit = kSmallAnswerBytes;
  // For how long no byte may move.
  absl::Duration silence_limit = absl::Seconds(5);
  // Ignores http_proxy and its like.
  bool direct = false;
};

struct HttpAnswer {
  long status = 0;
  Fields headers;
  std::string body;

  bool ok() const { return status / 100 == 2; }
  // Whether the status says that the server is busy or broken, and not that the request is wrong.
  bool transient() const {
    return status == 408 || status == 429 || (status >= 500 && status != 501);
  }
};

// Keeps connections for later requests, and follows no redirect. Thread-safe.
class HttpPool {
 public:
  // With an empty `ca_bundle`, it trusts the system's authorities.
  explicit HttpPool(std::string ca_bundle);
  ~HttpPool();

  // The error is Unavailable if trying again may help. If a kept connection breaks before the
  // answer begins, libcurl sends the request again unasked, so even one try may arrive twice.
  absl::StatusOr<HttpAnswer> Send(const HttpRequest& request, const GivesUp& gives_up);

 private:
  class Connection;

  const std::string ca_bundle_;
  Mutex mutex_;
  std::vector<std::unique_ptr<Connection>> idle_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace weir::s3

#endif  // WEIR_COMMON_STORAGE_S3_HTTP_H_
