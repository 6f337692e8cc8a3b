// AWS's Signature Version 4, for S3. libcurl has its own, but that changes with its version: 7.88
// neither sorts a query nor sends the body's hash, and later ones encode the path in their own
// ways.

#ifndef WEIR_COMMON_STORAGE_S3_SIGNATURE_H_
#define WEIR_COMMON_STORAGE_S3_SIGNATURE_H_

#include <string>

#include "absl/time/time.h"
#include "common/storage/s3/config.h"
#include "common/storage/s3/credentials.h"
#include "common/storage/s3/http.h"

namespace weir::s3 {

// Gives `request` its URL, and signs that, its headers and its body.
void Sign(HttpRequest& request, const Address& address, const Fields& query,
          const Credentials& credentials, const std::string& region, absl::Time now);

}  // namespace weir::s3

#endif  // WEIR_COMMON_STORAGE_S3_SIGNATURE_H_
