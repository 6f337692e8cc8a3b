// Requests to one bucket, which are signed, and tried again until an outage has lasted too long.

#ifndef WEIR_COMMON_STORAGE_S3_CLIENT_H_
#define WEIR_COMMON_STORAGE_S3_CLIENT_H_

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "common/storage/s3/bucket.h"
#include "common/storage/s3/http.h"
#include "common/storage/s3/xml.h"

namespace weir::s3 {

struct Reply : HttpAnswer {
  Xml xml;  // Unless the body is an object's.
};

struct Request {
  std::string method;
  std::string key;  // Empty for the bucket itself.
  std::string_view permission;
  Fields query{};
  Fields headers{};
  std::string_view body{};
  size_t answer_limit = kSmallAnswerBytes;
  // Judges a success. If it says Unavailable, the request is tried again.
  std::function<absl::Status(const Reply&)> check{};
};

// Thread-safe.
class Client {
 public:
  // Takes note of the environment, and touches nothing else.
  Client(std::string bucket, BucketOptions options);

  // Returns only a success. The errors are Cancelled and those of ExplainRefusal, except that
  // expired credentials end as Unauthenticated or Unavailable.
  absl::StatusOr<Reply> Send(const Request& request) const;

  // For tidying up after a failure: it waits about a second, even if the caller has given up.
  absl::Status SendBriefly(const Request& request) const;

 private:
  absl::StatusOr<Reply> Send(const Request& request, const BucketOptions& options) const;

  const std::string bucket_;
  const BucketOptions options_;
  const Fields variables_;
};

}  // namespace weir::s3

#endif  // WEIR_COMMON_STORAGE_S3_CLIENT_H_
