#include "common/storage/s3/credentials.h"

#include <nlohmann/json.hpp>
#include <utility>

#include "absl/strings/ascii.h"
#include "common/config_file.h"
#include "common/status.h"
#include "common/storage/s3/profile.h"
#include "common/storage/s3/xml.h"

namespace weir::s3 {
namespace {

absl::StatusOr<std::string> ReadToken(const std::string& path) {
  WEIR_ASSIGN_OR_RETURN(std::string token, ReadConfigFile(path));
  absl::StripAsciiWhitespace(&token);
  return token;
}

absl::StatusOr<Credentials> FromKeys(Credentials keys) {
  if (keys.key_id.empty() || keys.secret.empty()) {
    return Error(Code::kInvalidArgument, "the {} is missing",
                 keys.key_id.empty() ? "access key id" : "secret access key");
  }
  return keys;
}

// `field` looks a name up in a server's answer.
absl::StatusOr<Credentials> FromAnswer(const std::function<std::string(const char*)>& field,
                                       const char* token_name) {
  Credentials found{field("AccessKeyId"), field("SecretAccessKey"), field(token_name)};
  const std::string expiry = field("Expiration");
  if (found.key_id.empty() || found.secret.empty() ||
      (!expiry.empty() && !absl::ParseTime(absl::RFC3339_full, expiry, &found.expiry, nullptr))) {
    return absl::UnavailableError("its answer holds no usable credentials");
  }
  return found;
}

absl::StatusOr<Credentials> FromJsonAnswer(const std::string& body) {
  const auto json = nlohmann::json::parse(body, nullptr, /*allow_exceptions=*/false);
  const auto field = [&](const char* name) {
    const auto found = json.find(name);
    return found != json.end() && found->is_string() ? found->get<std::string>() : "";
  };
  return FromAnswer(field, "Token");
}

// An error does not quote the body, which may hold a secret.
absl::StatusOr<std::string> BodyOf(absl::StatusOr<HttpAnswer> answer, const char* advice) {
  WEIR_RETURN_IF_ERROR(answer.status());
  if (answer->ok()) return std::move(answer->body);
  if (answer->transient()) return Error(Code::kUnavailable, "HTTP {}", answer->status);
  return Error(Code::kUnauthenticated, "HTTP {}; {}", answer->status, advice);
}

absl::StatusOr<Credentials> FromSts(const CredentialSource& source, HttpPool& http,
                                    const GivesUp& gives_up) {
  WEIR_ASSIGN_OR_RETURN(const std::string token, ReadToken(source.token_file));
  const std::string form = QueryText({{"Action", "AssumeRoleWithWebIdentity"},
                                      {"RoleArn", source.role},
                                      {"RoleSessionName", source.session_name},
                                      {"Version", "2011-06-15"},
                                      {"WebIdentityToken", token}});
  WEIR_ASSIGN_OR_RETURN(const HttpAnswer answer,
                        http.Send({.method = "POST", .url = source.url, .body = form}, gives_up));
  const Xml xml(answer.body);
  if (answer.ok()) {
    return FromAnswer([&](const char* name) { return xml.First(name); }, "SessionToken");
  }
  const std::string code = xml.First("Error/Code");
  const std::string said = Quotable(
      fmt::format("HTTP {} {}: {}", answer.status, code, xml.First("Error/Message")), {token});
  if (answer.transient() || code == "Throttling" || code == "IDPCommunicationError") {
    return absl::UnavailableError(said);
  }
  return Error(Code::kUnauthenticated, "{}; check the role's trust policy, and the token in {}",
               said, source.token_file);
}

absl::StatusOr<Credentials> FromContainer(const CredentialSource& source, std::string token,
                                          HttpPool& http, const GivesUp& gives_up) {
  if (!source.token_file.empty()) {
    WEIR_ASSIGN_OR_RETURN(token, ReadToken(source.token_file));
  }
  HttpRequest request{.url = source.url, .direct = true};
  if (!token.empty()) request.headers["authorization"] = token;
  WEIR_ASSIGN_OR_RETURN(
      const std::string body,
      BodyOf(http.Send(request, gives_up), "check the role and the authorization token"));
  return FromJsonAnswer(body);
}

absl::StatusOr<Credentials> FromInstance(const CredentialSource& source, bool worked_before,
                                         HttpPool& http, const GivesUp& gives_up) {
  HttpRequest request{.method = "PUT",
                      .url = source.url + "/latest/api/token",
                      .headers = {{"x-aws-ec2-metadata-token-ttl-seconds", "300"}},
                      .silence_limit = absl::Seconds(1),
                      .direct = true};
  absl::StatusOr<HttpAnswer> first = http.Send(request, gives_up);
  if (absl::IsUnavailable(first.status())) first = http.Send(request, gives_up);
  if (absl::IsUnavailable(first.status()) && !worked_before) {
    return Error(Code::kUnauthenticated,
                 "{}, and no other source is set; {} (a container on EC2 needs a metadata hop "
                 "limit of 2)",
                 first.status(), kCredentialsAdvice);
  }
  WEIR_ASSIGN_OR_RETURN(const std::string token, BodyOf(std::move(first), kCredentialsAdvice));
  request.method = "GET";
  request.url = source.url + "/latest/meta-data/iam/security-credentials/";
  request.headers = {{"x-aws-ec2-metadata-token", token}};
  WEIR_ASSIGN_OR_RETURN(const std::string roles,
                        BodyOf(http.Send(request, gives_up), kCredentialsAdvice));
  request.url += roles.substr(0, roles.find_first_of("\r\n"));
  WEIR_ASSIGN_OR_RETURN(const std::string body,
                        BodyOf(http.Send(request, gives_up), kCredentialsAdvice));
  return FromJsonAnswer(body);
}

}  // namespace

absl::StatusOr<Credentials> FetchCredentials(const CredentialSource& source,
                                             const Fields& variables, bool worked_before,
                                             HttpPool& http, const GivesUp& gives_up) {
  using enum CredentialSource::Kind;
  switch (source.kind) {
    case kVariables:
      return FromKeys({ValueOf(variables, "AWS_ACCESS_KEY_ID"),
                       ValueOf(variables, "AWS_SECRET_ACCESS_KEY"),
                       ValueOf(variables, "AWS_SESSION_TOKEN")});
    case kWebIdentity:
      return FromSts(source, http, gives_up);
    case kContainer:
      return FromContainer(source, ValueOf(variables, "AWS_CONTAINER_AUTHORIZATION_TOKEN"), http,
                           gives_up);
    case kInstance:
      return FromInstance(source, worked_before, http, gives_up);
    case kProfile:
      break;
  }
  WEIR_ASSIGN_OR_RETURN(const Profile profile, ReadProfile(variables));
  return FromKeys({ValueOf(profile.settings, "aws_access_key_id"),
                   ValueOf(profile.settings, "aws_secret_access_key"),
                   ValueOf(profile.settings, "aws_session_token")});
}

}  // namespace weir::s3
