#include "common/storage/s3/client.h"

#include <algorithm>
#include <random>
#include <utility>

#include "absl/strings/str_replace.h"
#include "common/curl.h"
#include "common/retry_delay.h"
#include "common/status.h"
#include "common/storage/s3/refusal.h"
#include "common/storage/s3/session.h"
#include "common/storage/s3/signature.h"

namespace weir::s3 {
namespace {

// Waits for between half of `most` and all of it.
absl::Status PauseWithJitter(absl::Duration most, const GivesUp& gives_up) {
  std::random_device random;
  const absl::Time end = Now() + most * std::uniform_real_distribution(0.5, 1.0)(random);
  while (Now() < end) {
    WEIR_RETURN_IF_ERROR(CheckGivesUp(gives_up));
    absl::SleepFor(std::min(end - Now(), kGivesUpPeriod));
  }
  return absl::OkStatus();
}

absl::StatusOr<Reply> TryOnce(Session& session, const Address& address, const Request& request,
                              const Credentials& credentials, absl::Duration silence_limit,
                              const GivesUp& gives_up) {
  HttpRequest http{.method = request.method,
                   .headers = request.headers,
                   .body = request.body,
                   .answer_limit = request.answer_limit,
                   .silence_limit = silence_limit};
  if (request.method == "PUT" || request.method == "POST") {
    http.headers.emplace("content-type", "application/octet-stream");
  }
  Sign(http, address, request.query, credentials, session.config().region, absl::Now());
  absl::StatusOr<HttpAnswer> answer = session.http().Send(http, gives_up);
  WEIR_RETURN_IF_ERROR(Annotate(answer.status(), address.origin()));
  Reply reply{*std::move(answer), {}};
  const bool is_object = reply.ok() && request.method == "GET" && !request.key.empty();
  if (!is_object && !reply.body.empty()) reply.xml = Xml(reply.body);
  // CompleteMultipartUpload sends its 200 before it knows how it will end.
  if (!reply.ok() || reply.xml.root() == "Error") {
    return ExplainRefusal(reply, reply.xml, request.permission, session.config(), credentials);
  }
  if (request.check) WEIR_RETURN_IF_ERROR(request.check(reply));
  return reply;
}

}  // namespace

Client::Client(std::string bucket, BucketOptions options)
    : bucket_(std::move(bucket)), options_(std::move(options)), variables_(AwsVariables()) {}

absl::StatusOr<Reply> Client::Send(const Request& request) const { return Send(request, options_); }

absl::Status Client::SendBriefly(const Request& request) const {
  const absl::Time end = Now() + absl::Seconds(1);
  const auto is_late = [end] { return Now() > end; };
  return Send(request, {.outage_limit = absl::Seconds(1), .gives_up = is_late}).status();
}

absl::StatusOr<Reply> Client::Send(const Request& request, const BucketOptions& options) const {
  WEIR_ASSIGN_OR_RETURN(Session* const session, Session::For(variables_));
  Address address = BucketAddress(session->config(), bucket_);
  if (!request.key.empty()) {
    address.path += "/" + absl::StrReplaceAll(PercentEncoded(request.key), {{"%2F", "/"}});
  }
  RetryDelay pause(absl::Milliseconds(50), absl::Seconds(2));
  // It starts short, to get away from a dead connection soon, and grows for a slow store's sake.
  RetryDelay silence(absl::Seconds(5), absl::Seconds(30));
  absl::Time deadline = absl::InfiniteFuture();
  const auto time_left = [&] { return std::min(deadline - Now(), options.outage_limit); };
  bool renewed = false;
  while (true) {
    const auto credentials = session->CurrentCredentials(options.gives_up);
    absl::Status failure = credentials.status();
    if (credentials.ok()) {
      const absl::Duration limit = std::clamp(time_left(), absl::Seconds(1), silence.Next());
      absl::StatusOr<Reply> reply =
          TryOnce(*session, address, request, **credentials, limit, options.gives_up);
      if (reply.ok()) return reply;
      failure = reply.status();
      const bool expired = absl::IsDeadlineExceeded(failure);
      if (expired || absl::IsUnauthenticated(failure)) {
        session->Discard(*credentials);
        if (!std::exchange(renewed, true)) continue;
        // A server that hands out credentials will have new ones in time.
        const bool waits = expired && !session->config().source.url.empty();
        failure = {waits ? Code::kUnavailable : Code::kUnauthenticated, failure.message()};
      }
    }
    if (!absl::IsUnavailable(failure)) return failure;
    renewed = false;  // They may be replaced again during a long outage.
    deadline = std::min(deadline, Now() + options.outage_limit);
    if (time_left() <= absl::ZeroDuration()) {
      return Error(Code::kUnavailable, "{}; gave up after {}", failure, options.outage_limit);
    }
    session->Warn(fmt::format("{} s3://{}/{} failed, and will be tried again: {}", request.method,
                              bucket_, request.key, failure));
    WEIR_RETURN_IF_ERROR(PauseWithJitter(std::min(pause.Next(), time_left()), options.gives_up));
  }
}

}  // namespace weir::s3
