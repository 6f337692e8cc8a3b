#include "common/storage/s3/config.h"

#include <arpa/inet.h>
#include <unistd.h>

#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "common/config_file.h"
#include "common/curl.h"
#include "common/status.h"
#include "common/storage/s3/profile.h"

namespace weir::s3 {
namespace {

// The URL is not quoted in an error, since it may hold a password.
absl::StatusOr<Address> ParseAddress(const std::string& text, const std::string& setting) {
  const Curl<CURLU> url(curl_url());
  const bool parsed = curl_url_set(url.get(), CURLUPART_URL, text.c_str(), 0) == CURLUE_OK;
  Address address{UrlPart(url, CURLUPART_SCHEME), UrlPart(url, CURLUPART_HOST),
                  UrlPart(url, CURLUPART_PATH)};
  if (!parsed || (address.scheme != "http" && address.scheme != "https") ||
      text.find_first_of("@?#") != std::string::npos) {
    return Error(Code::kInvalidArgument, "{} must be like https://HOST or http://HOST:PORT",
                 setting);
  }
  const std::string port = UrlPart(url, CURLUPART_PORT, CURLU_NO_DEFAULT_PORT);
  if (!port.empty()) address.host += ":" + port;
  address.path.erase(address.path.find_last_not_of('/') + 1);
  return address;
}

std::string AwsHost(const std::string& service, const std::string& region) {
  const char* domain = "amazonaws.com";
  if (region.starts_with("cn-")) domain = "amazonaws.com.cn";
  if (region.starts_with("eusc-")) domain = "amazonaws.eu";
  return fmt::format("{}.{}.{}", service, region, domain);
}

// Whether it is this machine, or the agent of ECS or EKS.
bool IsLocalHost(const std::string& host_and_port) {
  const size_t end = host_and_port.find(':', host_and_port.find(']') + 1);
  const std::string host = host_and_port.substr(0, end);
  in_addr number{};
  return (host.starts_with("127.") && inet_pton(AF_INET, host.c_str(), &number) == 1) ||
         host == "localhost" || host == "[::1]" || host == "169.254.170.2" ||
         host == "169.254.170.23" || host == "[fd00:ec2::23]";
}

class ConfigReader {
 public:
  ConfigReader(const Fields& variables, Profile profile)
      : variables_(variables), profile_(std::move(profile)) {}

  absl::StatusOr<Config> Read() const {
    const std::string region = Region();
    if (!IsSettingName(region)) {
      return absl::InvalidArgumentError("AWS_REGION must be a name such as eu-west-1");
    }
    WEIR_ASSIGN_OR_RETURN(std::optional<Address> endpoint, CustomEndpoint("s3"));
    WEIR_ASSIGN_OR_RETURN(CredentialSource source, Source());
    return Config{region, std::move(endpoint), Setting("ca_bundle"), std::move(source)};
  }

 private:
  using Kind = CredentialSource::Kind;

  std::string Variable(const std::string& name) const { return ValueOf(variables_, name); }
  std::string InProfile(const std::string& name) const { return ValueOf(profile_.settings, name); }

  // AWS_NAME, or else the profile's `name`.
  std::string Setting(const std::string& name) const {
    const std::string value = Variable("AWS_" + absl::AsciiStrToUpper(name));
    return value.empty() ? InProfile(name) : value;
  }
  bool IsOn(const std::string& name) const { return absl::EqualsIgnoreCase(Setting(name), "true"); }

  std::string Region() const {
    for (const std::string& region :
         {Variable("AWS_REGION"), Variable("AWS_DEFAULT_REGION"), InProfile("region")}) {
      if (!region.empty()) return region;
    }
    return "us-east-1";
  }

  absl::StatusOr<std::optional<Address>> CustomEndpoint(const std::string& service) const {
    const std::string variable = "AWS_ENDPOINT_URL_" + absl::AsciiStrToUpper(service);
    const std::string in_profile = "endpoint_url in the AWS profile " + profile_.name;
    for (const auto& [url, setting] : std::initializer_list<std::pair<std::string, std::string>>{
             {Variable(variable), variable},
             {Variable("AWS_ENDPOINT_URL"), "AWS_ENDPOINT_URL"},
             {InProfile("services." + service + ".endpoint_url"), in_profile},
             {InProfile("endpoint_url"), in_profile}}) {
      if (!url.empty() && !IsOn("ignore_configured_endpoint_urls")) {
        return ParseAddress(url, setting);
      }
    }
    if (IsOn("use_fips_endpoint") || IsOn("use_dualstack_endpoint")) {
      return Error(Code::kInvalidArgument,
                   "Weir does not choose FIPS or dual-stack endpoints; name the one to use in {}",
                   variable);
    }
    return std::nullopt;
  }

  absl::StatusOr<CredentialSource> Source() const {
    if (!(Variable("AWS_ACCESS_KEY_ID") + Variable("AWS_SECRET_ACCESS_KEY")).empty()) {
      return CredentialSource{Kind::kVariables, "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"};
    }
    if (!InProfile("web_identity_token_file").empty()) {
      return WebIdentity(InProfile("web_identity_token_file"), InProfile("role_arn"));
    }
    // Going on to the next source would run the job as someone else.
    for (const char* name : {"role_arn", "sso_session", "sso_start_url", "login_session"}) {
      if (!InProfile(name).empty()) return Unsupported(name);
    }
    if (!(InProfile("aws_access_key_id") + InProfile("aws_secret_access_key")).empty()) {
      return CredentialSource{Kind::kProfile, "the AWS profile " + profile_.name};
    }
    if (!InProfile("credential_process").empty()) return Unsupported("credential_process");
    if (!Variable("AWS_WEB_IDENTITY_TOKEN_FILE").empty()) {
      return WebIdentity(Variable("AWS_WEB_IDENTITY_TOKEN_FILE"), Variable("AWS_ROLE_ARN"));
    }
    const std::string path = Variable("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
    const std::string url = Variable("AWS_CONTAINER_CREDENTIALS_FULL_URI");
    if (!path.empty()) {
      return Container("http://169.254.170.2/" + path.substr(path.starts_with('/') ? 1 : 0));
    }
    return url.empty() ? Instance() : Container(url);
  }

  absl::Status Unsupported(const char* name) const {
    return Error(Code::kInvalidArgument,
                 "the AWS profile {0} gets its credentials by {1}, which Weir does not support; "
                 "set the variables that `aws configure export-credentials --profile {0} --format "
                 "env` prints, or use another profile",
                 profile_.name, name);
  }

  absl::StatusOr<CredentialSource> WebIdentity(const std::string& token_file,
                                               const std::string& role) const {
    if (role.empty()) {
      return absl::InvalidArgumentError(
          "a web identity token needs a role; set AWS_ROLE_ARN, or role_arn in the profile");
    }
    WEIR_ASSIGN_OR_RETURN(const std::optional<Address> custom, CustomEndpoint("sts"));
    const Address sts = custom.value_or(Address{"https", AwsHost("sts", Region()), ""});
    const std::string session_name = Setting("role_session_name");
    return CredentialSource{.kind = Kind::kWebIdentity,
                            .name = fmt::format("the role {} at {}", role, sts.origin()),
                            .url = sts.url() + "/",
                            .token_file = token_file,
                            .role = role,
                            .session_name = session_name.empty() ? "weir" : session_name};
  }

  absl::StatusOr<CredentialSource> Container(const std::string& url) const {
    const std::string setting = "AWS_CONTAINER_CREDENTIALS_FULL_URI";
    WEIR_ASSIGN_OR_RETURN(const Address address,
                          ParseAddress(url.substr(0, url.find('?')), setting));
    if (address.scheme == "http" && !IsLocalHost(address.host)) {
      return Error(Code::kInvalidArgument,
                   "{} must use https, unless its host is loopback or the agent of ECS or EKS",
                   setting);
    }
    return CredentialSource{.kind = Kind::kContainer,
                            .name = "the container endpoint " + address.origin(),
                            .url = url,
                            .token_file = Variable("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE")};
  }

  absl::StatusOr<CredentialSource> Instance() const {
    if (IsOn("ec2_metadata_disabled")) {
      return Error(Code::kUnauthenticated, "found no AWS credentials; {}", kCredentialsAdvice);
    }
    std::string url = Setting("ec2_metadata_service_endpoint");
    if (url.empty()) {
      const bool six =
          absl::EqualsIgnoreCase(Setting("ec2_metadata_service_endpoint_mode"), "ipv6");
      url = six ? "http://[fd00:ec2::254]" : "http://169.254.169.254";
    }
    WEIR_ASSIGN_OR_RETURN(const Address address,
                          ParseAddress(url, "AWS_EC2_METADATA_SERVICE_ENDPOINT"));
    return CredentialSource{Kind::kInstance, "the instance metadata service " + address.origin(),
                            address.url()};
  }

  const Fields& variables_;
  const Profile profile_;
};

}  // namespace

Fields AwsVariables() {
  Fields variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    if (!text.starts_with("AWS_") && !text.starts_with("HOME=")) continue;
    const size_t equals = text.find('=');
    // A Kubernetes secret often ends with a line break by mistake.
    std::string value = text.substr(equals + 1);
    absl::StripAsciiWhitespace(&value);
    if (!value.empty()) variables.emplace(text.substr(0, equals), value);
  }
  return variables;
}

absl::StatusOr<Config> ReadConfig(const Fields& variables) {
  WEIR_ASSIGN_OR_RETURN(Profile profile, ReadProfile(variables));
  return ConfigReader(variables, std::move(profile)).Read();
}

Address BucketAddress(const Config& config, const std::string& bucket) {
  Address address = config.endpoint.value_or(Address{"https", AwsHost("s3", config.region), ""});
  // AWS's certificate does not cover a name with a dot in it.
  const bool fits_host =
      bucket.find_first_of("._") == std::string::npos && bucket == absl::AsciiStrToLower(bucket);
  if (!config.endpoint && fits_host) {
    address.host = bucket + "." + address.host;
  } else {
    address.path += "/" + bucket;
  }
  return address;
}

}  // namespace weir::s3
