// A profile in the files that AWS's tools share: ~/.aws/config and ~/.aws/credentials.

#ifndef WEIR_COMMON_STORAGE_S3_PROFILE_H_
#define WEIR_COMMON_STORAGE_S3_PROFILE_H_

#include <string>

#include "absl/status/statusor.h"
#include "common/storage/s3/http.h"

namespace weir::s3 {

struct Profile {
  std::string name;
  // From both files. What its `services` section says is here as "services.s3.endpoint_url".
  Fields settings;
};

// The one that the environment `variables` choose. Only the default profile may be missing. An
// error is InvalidArgument, and never quotes a file.
absl::StatusOr<Profile> ReadProfile(const Fields& variables);

}  // namespace weir::s3

#endif  // WEIR_COMMON_STORAGE_S3_PROFILE_H_
