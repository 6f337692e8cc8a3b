// Getting credentials from their source.

#ifndef WEIR_COMMON_STORAGE_S3_CREDENTIALS_H_
#define WEIR_COMMON_STORAGE_S3_CREDENTIALS_H_

#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "common/storage/s3/config.h"
#include "common/storage/s3/http.h"

namespace weir::s3 {

struct Credentials {
  std::string key_id;
  std::string secret;
  std::string token;  // Only temporary ones have it.
  absl::Time expiry = absl::InfiniteFuture();
};

// Tries once, and reads any files anew. The error is Unavailable if trying again may help. Unless
// it `worked_before`, a silent instance metadata service means that this is not EC2.
absl::StatusOr<Credentials> FetchCredentials(const CredentialSource& source,
                                             const Fields& variables, bool worked_before,
                                             HttpPool& http, const GivesUp& gives_up);

}  // namespace weir::s3

#endif  // WEIR_COMMON_STORAGE_S3_CREDENTIALS_H_
