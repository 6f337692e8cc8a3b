#include "common/storage/s3/refusal.h"

#include <algorithm>
#include <initializer_list>
#include <string>

#include "common/status.h"

namespace weir::s3 {

absl::Status ExplainRefusal(const HttpAnswer& answer, const Xml& xml, std::string_view permission,
                            const Config& config, const Credentials& credentials) {
  const auto quote = [&](const std::string& text) {
    return Quotable(text, {credentials.secret, credentials.token});
  };
  // The other elements may repeat the request, with its token.
  const std::string code = xml.First("Error/Code");
  const std::string message = xml.First("Error/Message");
  const std::string said =
      quote(fmt::format("HTTP {}{}{}{}{}", answer.status, code.empty() ? "" : " ", code,
                        message.empty() ? "" : ": ", message));
  const auto is = [&](std::initializer_list<std::string_view> codes) {
    return std::ranges::find(codes, std::string_view(code)) != codes.end();
  };

  if (is({"NoSuchKey"})) return absl::NotFoundError("there is no such object");
  if (answer.status == 412 || is({"PreconditionFailed"})) {
    return absl::AlreadyExistsError("it already exists");
  }
  if (answer.status == 416) return absl::OutOfRangeError(said);
  if (is({"NoSuchUpload"})) return absl::AbortedError(said);
  if (answer.status == 507) {
    return Error(Code::kResourceExhausted, "the store is full ({})", said);
  }
  if (answer.transient() ||
      is({"ConditionalRequestConflict", "OperationAborted", "InternalError", "ServiceUnavailable",
          "SlowDown", "RequestTimeout", "IncompleteBody", "XAmzContentSHA256Mismatch"})) {
    return absl::UnavailableError(said);
  }
  if (is({"NoSuchBucket"})) {
    return absl::FailedPreconditionError(
        "the bucket does not exist; create it, or check its name and AWS_ENDPOINT_URL");
  }
  std::string region = ValueOf(answer.headers, "x-amz-bucket-region");
  if (region.empty()) region = xml.First("Error/Region");
  if (is({"PermanentRedirect", "IllegalLocationConstraintException", "InvalidRegion"}) ||
      (is({"AuthorizationHeaderMalformed", "TemporaryRedirect"}) && !region.empty() &&
       region != config.region)) {
    return Error(Code::kFailedPrecondition,
                 "the bucket is not in the region {}; set AWS_REGION to {}", config.region,
                 region.empty() ? "its own" : quote(region));
  }
  if (is({"RequestTimeTooSkewed"})) {
    return Error(
        Code::kUnauthenticated,
        "this machine's clock says {}, and the store's says {}; set the clock, as with NTP",
        absl::Now(), quote(ValueOf(answer.headers, "date")));
  }
  if (is({"ExpiredToken", "TokenRefreshRequired"})) {
    return Error(Code::kDeadlineExceeded, "the credentials from {} have expired; renew them",
                 config.source.name);
  }
  if (is({"InvalidAccessKeyId", "SignatureDoesNotMatch", "InvalidToken", "InvalidTokenId",
          "AuthorizationHeaderMalformed"})) {
    return Error(Code::kUnauthenticated,
                 "the store refuses the credentials from {} ({}); check the key, its secret and "
                 "any session token",
                 config.source.name, said);
  }
  if (answer.status == 403) {
    return Error(Code::kPermissionDenied,
                 "permission denied ({}); allow {} to the credentials from {}", said, permission,
                 config.source.name);
  }
  if (answer.status == 501) {
    return Error(Code::kFailedPrecondition, "the store lacks a feature ({}); {}", said,
                 kConditionAdvice);
  }
  return Error(Code::kFailedPrecondition, "{}{}", said,
               code.empty() ? ", which is not an answer of S3's; check AWS_ENDPOINT_URL" : "");
}

}  // namespace weir::s3
