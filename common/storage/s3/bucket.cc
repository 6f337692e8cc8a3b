#include "common/storage/s3/bucket.h"

#include <algorithm>
#include <future>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "common/config_file.h"
#include "common/curl.h"
#include "common/hash.h"
#include "common/status.h"
#include "common/storage/s3/client.h"
#include "common/storage/s3/refusal.h"
#include "common/storage/s3/upload.h"

namespace weir::s3 {
namespace {

constexpr std::string_view kScheme = "s3://";
// Past the end of any object, and low enough that a sum of two fits a signed number.
constexpr uint64_t kFarOffset = uint64_t{1} << 60;
// For 1,000 keys of 1,024 bytes, each of them escaped.
constexpr size_t kListPageBytes = 8 << 20;

// Whether it stays the same on its way through HTTP.
bool IsSegment(const std::string& text) {
  return !text.empty() && text != "." && text != ".." && text.find('/') == std::string::npos;
}

std::string FormDecoded(std::string text) {
  std::ranges::replace(text, '+', ' ');
  int size = 0;
  const Curl<char> plain(
      curl_easy_unescape(nullptr, text.c_str(), static_cast<int>(text.size()), &size));
  return {plain.get(), static_cast<size_t>(size)};
}

// Whether the reply holds all that the object has of that range, and nothing else.
absl::Status CheckRange(const Reply& reply, uint64_t start, uint64_t size) {
  uint64_t first = 0;
  uint64_t total = 0;
  std::string total_text = ValueOf(reply.headers, "content-length");
  if (reply.status == 206) {  // With "bytes FIRST-LAST/TOTAL".
    const std::vector<std::string> words =
        absl::StrSplit(ValueOf(reply.headers, "content-range"), absl::ByAnyChar(" -/"));
    total_text = words.size() == 4 && absl::SimpleAtoi(words[1], &first) ? words[3] : "";
  }
  if (!absl::SimpleAtoi(total_text, &total) || (total > 0 && (first != start || start > total)) ||
      reply.body.size() != std::min(size, total - std::min(start, total))) {
    return absl::UnavailableError("the answer is not the range that was asked for");
  }
  return absl::OkStatus();
}

absl::Status CheckPage(const Reply& reply) {
  const std::string truncated = reply.xml.First("IsTruncated");
  if (truncated == "false" ||
      (truncated == "true" && !reply.xml.First("NextContinuationToken").empty())) {
    return absl::OkStatus();
  }
  return absl::UnavailableError("the answer is not a whole page of a list of objects");
}

class Bucket final : public Storage {
 public:
  // `prefix` is empty, or ends with a slash.
  Bucket(std::string location, std::string bucket, std::string prefix, BucketOptions options)
      : location_(std::move(location)),
        prefix_(std::move(prefix)),
        client_(std::move(bucket), std::move(options)) {}

  std::string location() const override { return location_; }

  absl::Status Prepare() override {
    return Annotate(Probe(), "cannot keep a checkpoint in " + location_);
  }

  absl::Status PutIfAbsent(const std::string& name, const Parts& parts) override {
    WEIR_ASSIGN_OR_RETURN(const std::string key, KeyOf(name));
    return Explain(Upload(client_, key).Put(parts), "write", name);
  }

  absl::StatusOr<std::string> Get(const std::string& name, uint64_t start, size_t size) override {
    WEIR_ASSIGN_OR_RETURN(const std::string key, KeyOf(name));
    // HTTP has no empty range, and a missing key must still be told.
    const uint64_t count = std::clamp<uint64_t>(size, 1, kFarOffset);
    const uint64_t first = std::min(start, kFarOffset);
    // Without the second, S3 denies access to a missing key.
    Request request{"GET", key, "s3:GetObject and s3:ListBucket"};
    request.headers["range"] = fmt::format("bytes={}-{}", first, first + count - 1);
    request.answer_limit = count;
    request.check = [&](const Reply& reply) { return CheckRange(reply, first, count); };
    absl::StatusOr<Reply> reply = client_.Send(request);
    if (absl::IsOutOfRange(reply.status())) return "";
    WEIR_RETURN_IF_ERROR(Explain(reply.status(), "read", name));
    return size == 0 ? "" : std::move(reply->body);
  }

  absl::StatusOr<std::vector<std::string>> List() override {
    Request request = ListRequest();
    std::vector<std::string> names;
    std::set<std::string> tokens;
    while (true) {
      const absl::StatusOr<Reply> page = client_.Send(request);
      WEIR_RETURN_IF_ERROR(Annotate(page.status(), "cannot list " + location_));
      const bool encoded = page->xml.First("EncodingType") == "url";
      for (std::string& key : page->xml.All("Contents/Key")) {
        if (encoded) key = FormDecoded(std::move(key));
        // The prefix itself is what a console makes for a folder.
        if (key.starts_with(prefix_) && key != prefix_) names.push_back(key.substr(prefix_.size()));
      }
      if (page->xml.First("IsTruncated") == "false") return names;
      const std::string token = page->xml.First("NextContinuationToken");
      if (!tokens.insert(token).second) {
        return Error(Code::kFailedPrecondition, "cannot list {}: the store repeats a page",
                     location_);
      }
      request.query["continuation-token"] = token;
    }
  }

  absl::Status Delete(const std::string& name) override {
    WEIR_ASSIGN_OR_RETURN(const std::string key, KeyOf(name));
    const absl::Status status = client_.Send(DeleteRequest(key)).status();
    return absl::IsNotFound(status) ? absl::OkStatus() : Explain(status, "delete", name);
  }

  // One request after another could not keep up with the blocks of many receivers.
  absl::Status DeleteAll(const std::vector<std::string>& names) override {
    constexpr size_t kMostAtOnce = 32;
    constexpr size_t kLeastOfThread = 8;
    const size_t threads = std::min(names.size() / kLeastOfThread + 1, kMostAtOnce);
    const auto delete_share = [&](size_t first) {
      absl::Status status;
      for (size_t i = first; i < names.size() && status.ok(); i += threads)
        status = Delete(names[i]);
      return status;
    };
    std::vector<std::future<absl::Status>> others;
    for (size_t i = 1; i < threads; ++i)
      others.push_back(std::async(std::launch::async, delete_share, i));
    absl::Status status = delete_share(0);
    for (std::future<absl::Status>& other : others) status.Update(other.get());
    return status;
  }

 private:
  absl::StatusOr<std::string> KeyOf(const std::string& name) const {
    if (IsSegment(name)) return prefix_ + name;
    return Error(Code::kInvalidArgument, "'{}' is not a name for a file in {}", name, location_);
  }

  absl::Status Explain(const absl::Status& status, const char* action,
                       const std::string& name) const {
    // Only the caller can send an upload's parts again, so for it this is an outage.
    if (absl::IsAborted(status))
      return Explain(absl::UnavailableError(status.message()), action, name);
    return Annotate(status, fmt::format("cannot {} {}/{}", action, location_, name));
  }

  Request ListRequest() const {
    return {.method = "GET",
            .key = "",
            .permission = "s3:ListBucket",
            .query = {{"delimiter", "/"},
                      {"encoding-type", "url"},
                      {"list-type", "2"},
                      {"prefix", prefix_}},
            .answer_limit = kListPageBytes,
            .check = CheckPage};
  }

  static Request DeleteRequest(const std::string& key) {
    return {"DELETE", key, "s3:DeleteObject"};
  }

  // Uses each permission and each feature once.
  absl::Status Probe() const {
    Request list = ListRequest();
    list.query["max-keys"] = "1";
    WEIR_RETURN_IF_ERROR(client_.Send(list).status());
    // One level down, where another driver neither lists nor deletes it.
    const std::string key = prefix_ + "probe/" + RandomId();
    if (absl::Status status = ProveConditions(key); !status.ok()) {
      client_.SendBriefly(DeleteRequest(key)).IgnoreError();
      return absl::IsAborted(status) ? absl::UnavailableError(status.message()) : status;
    }
    return client_.Send(DeleteRequest(key)).status();
  }

  absl::Status ProveConditions(const std::string& key) const {
    const auto put = [](Upload& upload) {
      std::string_view bytes = "probe";
      return upload.Put([&bytes] { return std::exchange(bytes, {}); });
    };
    const auto expect_refusal = [](const absl::Status& status, const char* what) {
      if (!status.ok()) return absl::IsAlreadyExists(status) ? absl::OkStatus() : status;
      return Error(Code::kFailedPrecondition, "the store let {} replace an object; {}", what,
                   kConditionAdvice);
    };
    Upload first(client_, key);
    Upload second(client_, key);
    WEIR_RETURN_IF_ERROR(put(first));
    WEIR_RETURN_IF_ERROR(expect_refusal(put(second), "a conditional PUT"));
    WEIR_RETURN_IF_ERROR(expect_refusal(Upload(client_, key).PutAsOnePart("probe"),
                                        "a conditional multipart upload"));
    const absl::StatusOr<bool> kept = first.IsOwn();
    if (!absl::IsNotFound(kept.status())) WEIR_RETURN_IF_ERROR(kept.status());
    if (kept.value_or(false)) return absl::OkStatus();
    return absl::FailedPreconditionError(
        "the store did not keep an object with its x-amz-meta- header, by which Weir tells whether "
        "a write with no answer happened; use another store or a folder");
  }

  const std::string location_;
  const std::string prefix_;
  const Client client_;
};

}  // namespace
}  // namespace weir::s3

namespace weir {

bool IsBucketUrl(std::string_view location) { return location.starts_with(s3::kScheme); }

absl::StatusOr<std::unique_ptr<Storage>> OpenBucket(const std::string& url, BucketOptions options) {
  const std::string location = url.substr(0, url.find_last_not_of('/') + 1);
  const std::string path = IsBucketUrl(location) ? location.substr(s3::kScheme.size()) : "";
  const std::vector<std::string> segments = absl::StrSplit(path, '/');
  const std::string& bucket = segments.front();
  if (!std::ranges::all_of(segments, s3::IsSegment) || !IsSettingName(bucket)) {
    // The URL is not quoted, since it may hold a password.
    return absl::InvalidArgumentError(
        "a place in a bucket must be like s3://BUCKET/PREFIX, with no login, no port, and no "
        "empty, '.' or '..' part");
  }
  return std::make_unique<s3::Bucket>(location, bucket, (path + "/").substr(bucket.size() + 1),
                                      std::move(options));
}

}  // namespace weir
