// A checkpoint's files in S3, or in a store that speaks its protocol.

#ifndef WEIR_COMMON_STORAGE_S3_BUCKET_H_
#define WEIR_COMMON_STORAGE_S3_BUCKET_H_

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "common/storage/storage.h"

namespace weir {

// Whether it starts with s3://.
bool IsBucketUrl(std::string_view location);

struct BucketOptions {
  // For how long after its first failure a request is tried again. The call is then Unavailable.
  absl::Duration outage_limit;
  // Asked on the calling thread, before each request and every 50 ms while it waits. True ends the
  // call with Cancelled.
  std::function<bool()> gives_up{};
};

// The objects directly under s3://BUCKET/PREFIX. The result is thread-safe and touches nothing
// until it is used. All in a process share their connections and credentials.
//
// Only a whole object is ever visible. A put that is AlreadyExists has met another put's object.
// After any other error its own object may be there, or may yet appear. NotFound always means a
// missing key, and never a missing bucket.
absl::StatusOr<std::unique_ptr<Storage>> OpenBucket(const std::string& url, BucketOptions options);

}  // namespace weir

#endif  // WEIR_COMMON_STORAGE_S3_BUCKET_H_
