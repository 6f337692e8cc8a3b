#include "common/storage/s3/http.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "common/curl.h"
#include "common/status.h"

namespace weir::s3 {
namespace {

constexpr size_t kMostIdleConnections = 64;
// A Content-Length is believed only this far.
constexpr size_t kMostReservedBytes = 1 << 30;

bool IsControl(char c) { return absl::ascii_iscntrl(static_cast<unsigned char>(c)); }

// Collects an answer from libcurl.
struct Download {
  static size_t OnHeader(char* data, size_t /*one*/, size_t size, void* target) {
    auto& self = *static_cast<Download*>(target);
    self.header_bytes += size;
    if (self.header_bytes > kSmallAnswerBytes) return 0;
    const std::string line(data, size);
    if (line.starts_with("HTTP/")) {
      self.answer.headers.clear();  // Those of "100 Continue", or of a proxy.
      curl_easy_getinfo(self.handle, CURLINFO_RESPONSE_CODE, &self.answer.status);
    } else if (const size_t colon = line.find(':'); colon != std::string::npos) {
      self.answer.headers[absl::AsciiStrToLower(line.substr(0, colon))] =
          std::string(absl::StripAsciiWhitespace(line.substr(colon + 1)));
    }
    return size;
  }

  static size_t OnBody(char* data, size_t /*one*/, size_t size, void* target) {
    auto& self = *static_cast<Download*>(target);
    std::string& body = self.answer.body;
    const size_t most = self.answer.ok() ? self.limit : kSmallAnswerBytes;
    if (size > most - body.size()) return 0;
    size_t length = 0;
    if (body.empty() && absl::SimpleAtoi(ValueOf(self.answer.headers, "content-length"), &length)) {
      body.reserve(std::min({length, most, kMostReservedBytes}));
    }
    body.append(data, size);
    return size;
  }

  CURL* handle;
  size_t limit;
  size_t header_bytes = 0;
  HttpAnswer answer{};
};

}  // namespace

std::string ValueOf(const Fields& fields, const std::string& name) {
  const auto found = fields.find(name);
  return found == fields.end() ? "" : found->second;
}

std::string QueryText(const Fields& parameters) {
  std::string text;
  for (const auto& [name, value] : parameters) {
    text += fmt::format("{}{}={}", text.empty() ? "" : "&", name, PercentEncoded(value));
  }
  return text;
}

std::string Quotable(std::string text, std::initializer_list<std::string_view> secrets) {
  for (const std::string_view secret : secrets) {
    text = absl::StrReplaceAll(text, {{std::string(secret), "(secret)"}});
  }
  text.resize(std::min<size_t>(text.size(), 500));
  std::ranges::replace_if(text, IsControl, ' ');
  return text;
}

absl::Status CheckGivesUp(const GivesUp& gives_up) {
  return gives_up && gives_up() ? absl::CancelledError("stopped waiting") : absl::OkStatus();
}

// For one thread at a time. It uses libcurl's multi interface, so that it can wake to ask GivesUp.
class HttpPool::Connection {
 public:
  absl::StatusOr<HttpAnswer> Send(const HttpRequest& request, const std::string& ca_bundle,
                                  const GivesUp& gives_up) {
    Curl<curl_slist> headers;
    for (const auto& [name, value] : request.headers) {
      if (std::ranges::any_of(value, IsControl)) {
        return Error(Code::kInvalidArgument, "the value for the header {} has a control character",
                     name);
      }
      headers.reset(curl_slist_append(headers.release(), (name + ": " + value).c_str()));
    }
    Download download{easy_.get(), request.answer_limit};
    Configure(request, ca_bundle);
    Set(CURLOPT_HTTPHEADER, headers.get());
    Set(CURLOPT_HEADERFUNCTION, &Download::OnHeader);
    Set(CURLOPT_HEADERDATA, &download);
    Set(CURLOPT_WRITEFUNCTION, &Download::OnBody);
    Set(CURLOPT_WRITEDATA, &download);

    curl_multi_add_handle(multi_.get(), easy_.get());
    const absl::StatusOr<CURLcode> result = Transfer(request.silence_limit, gives_up);
    curl_multi_remove_handle(multi_.get(), easy_.get());
    curl_easy_reset(easy_.get());
    WEIR_RETURN_IF_ERROR(result.status());

    const char* reason = error_.front() != '\0' ? error_.data() : curl_easy_strerror(*result);
    switch (*result) {
      case CURLE_OK:
        return std::move(download.answer);
      case CURLE_WRITE_ERROR:
        if (!download.answer.ok()) return std::move(download.answer);
        return absl::FailedPreconditionError("the answer is larger than what was asked for");
      case CURLE_PEER_FAILED_VERIFICATION:
      case CURLE_SSL_CACERT_BADFILE:
        return Error(Code::kFailedPrecondition,
                     "{}; check the endpoint's host, and name its authority's certificate in "
                     "AWS_CA_BUNDLE",
                     reason);
      default:
        return absl::UnavailableError(reason);
    }
  }

 private:
  template <typename T>
  void Set(CURLoption option, T value) {
    curl_easy_setopt(easy_.get(), option, value);
  }

  void Configure(const HttpRequest& request, const std::string& ca_bundle) {
    error_.front() = '\0';
    Set(CURLOPT_ERRORBUFFER, error_.data());
    Set(CURLOPT_NOSIGNAL, 1L);
    Set(CURLOPT_QUICK_EXIT, 1L);  // Or giving up would wait for a slow DNS server.
    Set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
    Set(CURLOPT_USERAGENT, "weir");
    Set(CURLOPT_URL, request.url.c_str());
    Set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
    if (request.method == "PUT" || request.method == "POST") {
      Set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
      Set(CURLOPT_POSTFIELDS, request.body.empty() ? "" : request.body.data());
    }
    if (request.direct) Set(CURLOPT_PROXY, "");
    if (!ca_bundle.empty()) {
      Set(CURLOPT_CAINFO, ca_bundle.c_str());
      Set(CURLOPT_CAPATH, nullptr);
    }
  }

  absl::StatusOr<CURLcode> Transfer(absl::Duration silence_limit, const GivesUp& gives_up) {
    curl_off_t moved = 0;
    absl::Time moved_at = Now();
    while (true) {
      WEIR_RETURN_IF_ERROR(CheckGivesUp(gives_up));
      int count = 0;
      if (const CURLMcode code = curl_multi_perform(multi_.get(), &count); code != CURLM_OK) {
        return absl::UnavailableError(curl_multi_strerror(code));
      }
      if (const CURLMsg* done = curl_multi_info_read(multi_.get(), &count)) {
        return done->data.result;
      }
      curl_off_t sent = 0;
      curl_off_t received = 0;
      curl_easy_getinfo(easy_.get(), CURLINFO_SIZE_UPLOAD_T, &sent);
      curl_easy_getinfo(easy_.get(), CURLINFO_SIZE_DOWNLOAD_T, &received);
      if (std::exchange(moved, sent + received) != sent + received) moved_at = Now();
      if (Now() - moved_at > silence_limit) {
        return Error(Code::kUnavailable, "no answer for {}",
                     absl::Trunc(silence_limit, absl::Milliseconds(100)));
      }
      curl_multi_poll(multi_.get(), nullptr, 0,
                      static_cast<int>(absl::ToInt64Milliseconds(kGivesUpPeriod)), nullptr);
    }
  }

  std::array<char, CURL_ERROR_SIZE> error_{};
  const Curl<CURL> easy_{curl_easy_init()};  // First, since it also sets libcurl up.
  const std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> multi_{curl_multi_init(),
                                                                     &curl_multi_cleanup};
};

HttpPool::HttpPool(std::string ca_bundle) : ca_bundle_(std::move(ca_bundle)) {}

HttpPool::~HttpPool() = default;

absl::StatusOr<HttpAnswer> HttpPool::Send(const HttpRequest& request, const GivesUp& gives_up) {
  std::unique_ptr<Connection> connection;
  {
    const MutexLock lock(mutex_);
    if (idle_.empty()) idle_.push_back(std::make_unique<Connection>());
    connection = std::move(idle_.back());
    idle_.pop_back();
  }
  absl::StatusOr<HttpAnswer> answer = connection->Send(request, ca_bundle_, gives_up);
  const MutexLock lock(mutex_);
  if (answer.ok() && idle_.size() < kMostIdleConnections) idle_.push_back(std::move(connection));
  return answer;
}

}  // namespace weir::s3
