// The HTTP under the registry's client. Only registry.cc includes this.

#ifndef WEIR_CONNECTORS_FORMATS_REGISTRY_HTTP_H_
#define WEIR_CONNECTORS_FORMATS_REGISTRY_HTTP_H_

#include <array>
#include <cstddef>
#include <string>
#include <utility>

#include "common/curl.h"
#include "common/status.h"
#include "connectors/formats/registry.h"

namespace weir::formats::registry {

inline constexpr long kConnectSeconds = 5;
inline constexpr long kRequestSeconds = 15;
inline constexpr size_t kMaxAnswerBytes = 8 << 20;

// Checks the options, and moves a login out of the URL, which is then fit to be shown.
inline absl::Status Normalize(RegistryOptions& options) {
  const Curl<CURLU> url(curl_url());
  const bool parsed = curl_url_set(url.get(), CURLUPART_URL, options.url.c_str(), 0) == CURLUE_OK;
  const std::string scheme = UrlPart(url, CURLUPART_SCHEME);
  const std::string user = UrlPart(url, CURLUPART_USER, CURLU_URLDECODE);
  const std::string password = UrlPart(url, CURLUPART_PASSWORD, CURLU_URLDECODE);
  curl_url_set(url.get(), CURLUPART_USER, nullptr, 0);
  curl_url_set(url.get(), CURLUPART_PASSWORD, nullptr, 0);
  options.url = UrlPart(url, CURLUPART_URL);
  // An @ that is left over may follow a password with a slash in it.
  if (!parsed || (scheme != "http" && scheme != "https") ||
      options.url.find_first_of("@?#") != std::string::npos) {
    return absl::InvalidArgumentError(
        "a schema registry's URL must be like https://HOST:PORT/PATH, and a login in it must be "
        "percent-encoded");
  }
  options.url.erase(options.url.find_last_not_of('/') + 1);
  const auto mistake = [&](const char* what) {
    return Error(Code::kInvalidArgument, "schema registry {}: {}", options.url, what);
  };
  if (!user.empty() || !password.empty()) {
    if (!options.user.empty() || !options.password.empty()) {
      return mistake("give the login in the URL or as user and password, but not both");
    }
    options.user = user;
    options.password = password;
  }
  if (options.user.empty() && !options.password.empty()) return mistake("a password needs a user");
  if (options.cert_file.empty() && !options.key_file.empty()) {
    return mistake("key_file needs cert_file");
  }
  if (scheme == "http" && !(options.ca_file.empty() && options.cert_file.empty())) {
    return mistake("certificates need a URL that starts with https://");
  }
  return absl::OkStatus();
}

// Keeps its connection between requests, and follows no redirect. For one thread at a time.
class Http {
 public:
  struct Answer {
    long status = 0;
    std::string body;
  };

  explicit Http(const RegistryOptions& options) : url_(options.url) {
    Set(CURLOPT_NOSIGNAL, 1L);
    Set(CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
    Set(CURLOPT_TIMEOUT, kRequestSeconds);
    Set(CURLOPT_PATH_AS_IS, 1L);
    Set(CURLOPT_USERAGENT, "weir");
    Set(CURLOPT_WRITEFUNCTION, &Collect);
    Set(CURLOPT_ERRORBUFFER, error_.data());
    Set(CURLOPT_KEYPASSWD, "");  // Or OpenSSL would ask at the terminal for a locked key's.
    for (const char* header : {"Accept: application/vnd.schemaregistry.v1+json, application/json",
                               "Content-Type: application/vnd.schemaregistry.v1+json", "Expect:"}) {
      headers_.reset(curl_slist_append(headers_.release(), header));
    }
    Set(CURLOPT_HTTPHEADER, headers_.get());
    if (!options.user.empty()) {
      Set(CURLOPT_USERNAME, options.user.c_str());
      Set(CURLOPT_PASSWORD, options.password.c_str());
    }
    if (!options.ca_file.empty()) {
      Set(CURLOPT_CAINFO, options.ca_file.c_str());
      Set(CURLOPT_CAPATH, nullptr);
    }
    if (!options.cert_file.empty()) Set(CURLOPT_SSLCERT, options.cert_file.c_str());
    if (!options.key_file.empty()) Set(CURLOPT_SSLKEY, options.key_file.c_str());
  }

  // A GET, or a POST if there is a body. The error is Unavailable if trying again may help.
  absl::StatusOr<Answer> Send(const std::string& path, const std::string& body) {
    Answer answer;
    Set(CURLOPT_URL, (url_ + path).c_str());
    Set(CURLOPT_WRITEDATA, &answer.body);
    body.empty() ? Set(CURLOPT_HTTPGET, 1L) : Set(CURLOPT_POSTFIELDS, body.c_str());
    const CURLcode result = curl_easy_perform(handle_.get());
    const char* reason = error_.front() != '\0' ? error_.data() : curl_easy_strerror(result);
    switch (result) {
      case CURLE_OK:
        curl_easy_getinfo(handle_.get(), CURLINFO_RESPONSE_CODE, &answer.status);
        return answer;
      case CURLE_WRITE_ERROR:
        return Error(Code::kFailedPrecondition, "its answer is over {} MiB", kMaxAnswerBytes >> 20);
      case CURLE_PEER_FAILED_VERIFICATION:
        return Error(Code::kFailedPrecondition, "{}; check the URL's host, and ca_file", reason);
      case CURLE_SSL_CACERT_BADFILE:
      case CURLE_SSL_CERTPROBLEM:
      case CURLE_BAD_FUNCTION_ARGUMENT:
        return absl::FailedPreconditionError(reason);
      default:
        return absl::UnavailableError(reason);
    }
  }

 private:
  template <typename T>
  void Set(CURLoption option, T value) {
    curl_easy_setopt(handle_.get(), option, value);
  }

  static size_t Collect(char* data, size_t /*one*/, size_t size, void* target) {
    auto& body = *static_cast<std::string*>(target);
    if (body.size() + size > kMaxAnswerBytes) return 0;
    body.append(data, size);
    return size;
  }

  const std::string url_;
  std::array<char, CURL_ERROR_SIZE> error_{};
  Curl<curl_slist> headers_;
  const Curl<CURL> handle_{curl_easy_init()};
};

}  // namespace weir::formats::registry

#endif  // WEIR_CONNECTORS_FORMATS_REGISTRY_HTTP_H_
