// What S3's errors mean.

#ifndef WEIR_COMMON_STORAGE_S3_REFUSAL_H_
#define WEIR_COMMON_STORAGE_S3_REFUSAL_H_

#include <string_view>

#include "absl/status/status.h"
#include "common/storage/s3/config.h"
#include "common/storage/s3/credentials.h"
#include "common/storage/s3/http.h"
#include "common/storage/s3/xml.h"

namespace weir::s3 {

// The cause and the remedy, for a request that needs `permission`. These codes tell what to do:
//
//   Unavailable       trying again may help
//   DeadlineExceeded  the credentials have expired
//   Unauthenticated   new credentials or a new signature may help
//   NotFound          the key is missing
//   AlreadyExists     the condition of a put failed
//   OutOfRange        the range starts past the object's end
//   Aborted           the multipart upload is gone
absl::Status ExplainRefusal(const HttpAnswer& answer, const Xml& xml, std::string_view permission,
                            const Config& config, const Credentials& credentials);

inline constexpr const char* kConditionAdvice =
    "Weir needs conditional writes (If-None-Match: *) to keep two drivers from both writing a "
    "checkpoint, so upgrade the store, or use another store or a folder";

}  // namespace weir::s3

#endif  // WEIR_COMMON_STORAGE_S3_REFUSAL_H_
