// Where S3 is and where credentials come from, by the settings that AWS's tools read. Nothing here
// touches the network.

#ifndef WEIR_COMMON_STORAGE_S3_CONFIG_H_
#define WEIR_COMMON_STORAGE_S3_CONFIG_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "common/storage/s3/http.h"

namespace weir::s3 {

// HOME and the AWS_ variables of the process's environment, except empty ones.
Fields AwsVariables();

struct Address {
  std::string scheme;
  std::string host;  // With its port.
  std::string path;  // Percent-encoded. May be empty.

  std::string origin() const { return scheme + "://" + host; }
  std::string url() const { return origin() + path; }
};

struct CredentialSource {
  enum class Kind : uint8_t { kVariables, kProfile, kWebIdentity, kContainer, kInstance };

  Kind kind;
  std::string name;  // For messages.
  std::string url{};
  std::string token_file{};
  std::string role{};
  std::string session_name{};
};

struct Config {
  std::string region;
  std::optional<Address> endpoint;  // None for AWS's own.
  std::string ca_bundle;
  CredentialSource source;
};

// Also reads the shared files that `variables` lead to.
absl::StatusOr<Config> ReadConfig(const Fields& variables);

Address BucketAddress(const Config& config, const std::string& bucket);

// What to do when no source has credentials.
inline constexpr const char* kCredentialsAdvice =
    "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE, or give the pod, task or "
    "instance a role";

}  // namespace weir::s3

#endif  // WEIR_COMMON_STORAGE_S3_CONFIG_H_
