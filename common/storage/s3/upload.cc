#include "common/storage/s3/upload.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_replace.h"
#include "common/hash.h"
#include "common/log.h"
#include "common/status.h"

namespace weir::s3 {
namespace {

constexpr size_t kPartBytes = 8 << 20;
constexpr int kMostParts = 10'000;
constexpr const char* kIdHeader = "x-amz-meta-weir-put";
constexpr const char* kPutPermission = "s3:PutObject";

absl::Status Expect(bool present, const char* what) {
  return present ? absl::OkStatus() : Error(Code::kUnavailable, "the answer has no {}", what);
}

}  // namespace

Upload::Upload(const Client& client, std::string key)
    : client_(client), key_(std::move(key)), id_(RandomId()) {}

// NOLINTNEXTLINE(bugprone-exception-escape): only if memory runs out.
Upload::~Upload() {
  if (upload_id_.empty()) return;
  const absl::Status status =
      client_.SendBriefly({"DELETE", key_, "s3:AbortMultipartUpload", {{"uploadId", upload_id_}}});
  if (!status.ok() && !absl::IsAborted(status)) {
    LogWarning("the parts of {} stay in the bucket until a lifecycle rule removes them: {}", key_,
               status);
  }
}

absl::Status Upload::Put(const Storage::Parts& parts) {
  std::string buffer;
  for (std::string_view rest = parts(); !rest.empty();) {
    if (buffer.size() == kPartBytes) {
      WEIR_RETURN_IF_ERROR(SendPart(buffer));
      buffer.clear();
    }
    const std::string_view taken = rest.substr(0, kPartBytes - buffer.size());
    // Growing by doubling could take twice a part.
    if (buffer.size() + taken.size() > kPartBytes / 8) buffer.reserve(kPartBytes);
    buffer += taken;
    rest.remove_prefix(taken.size());
    if (rest.empty()) rest = parts();
  }
  if (part_count_ == 0) {
    return Publish({"PUT", key_, kPutPermission, {}, {{kIdHeader, id_}}, buffer});
  }
  WEIR_RETURN_IF_ERROR(SendPart(buffer));
  return Complete();
}

absl::Status Upload::PutAsOnePart(std::string_view bytes) {
  WEIR_RETURN_IF_ERROR(SendPart(bytes));
  return Complete();
}

absl::StatusOr<bool> Upload::IsOwn() const {
  // Not HEAD, whose errors have no body to tell their cause.
  Request request{"GET", key_, "s3:GetObject", {}, {{"range", "bytes=0-0"}}};
  absl::StatusOr<Reply> reply = client_.Send(request);
  if (absl::IsOutOfRange(reply.status())) {  // It is empty.
    request.headers.clear();
    reply = client_.Send(request);
  }
  WEIR_RETURN_IF_ERROR(reply.status());
  return ValueOf(reply->headers, kIdHeader) == id_;
}

absl::Status Upload::SendPart(std::string_view bytes) {
  if (part_count_ == 0) {
    Request start{"POST", key_, kPutPermission, {{"uploads", ""}}, {{kIdHeader, id_}}};
    start.check = [](const Reply& r) {
      return Expect(!r.xml.First("UploadId").empty(), "UploadId");
    };
    WEIR_ASSIGN_OR_RETURN(const Reply started, client_.Send(start));
    upload_id_ = started.xml.First("UploadId");
  }
  if (++part_count_ > kMostParts) {
    return Error(Code::kResourceExhausted, "it is larger than {} parts of {} MiB", kMostParts,
                 kPartBytes >> 20);
  }
  const Fields query = {{"partNumber", std::to_string(part_count_)}, {"uploadId", upload_id_}};
  Request part{"PUT", key_, kPutPermission, query, {}, bytes};
  part.check = [](const Reply& r) { return Expect(r.headers.contains("etag"), "ETag"); };
  WEIR_ASSIGN_OR_RETURN(const Reply sent, client_.Send(part));
  part_list_ += fmt::format(
      "<Part><PartNumber>{}</PartNumber><ETag>{}</ETag></Part>", part_count_,
      absl::StrReplaceAll(ValueOf(sent.headers, "etag"), {{"&", "&amp;"}, {"<", "&lt;"}}));
  return absl::OkStatus();
}

absl::Status Upload::Complete() {
  const std::string body =
      fmt::format(R"(<CompleteMultipartUpload xmlns="http://s3.amazonaws.com/doc/2006-03-01/">{})"
                  "</CompleteMultipartUpload>",
                  part_list_);
  Request request{"POST", key_, kPutPermission, {{"uploadId", upload_id_}}, {}, body};
  request.headers["content-type"] = "application/xml";
  request.check = [](const Reply& reply) {
    return Expect(reply.xml.root() == "CompleteMultipartUploadResult", "result");
  };
  return Publish(std::move(request));
}

absl::Status Upload::Publish(Request request) {
  request.headers["if-none-match"] = "*";
  // A round is repeated only if the object that was in the way has since been deleted.
  for (int round = 0; round < 5; ++round) {
    absl::Status status = client_.Send(request).status();
    if (absl::IsAlreadyExists(status) || absl::IsAborted(status)) {
      // Even after what seems to be the first try, since libcurl or a proxy may have repeated it.
      const absl::StatusOr<bool> own = IsOwn();
      if (absl::IsNotFound(own.status())) {
        if (absl::IsAborted(status)) return status;
        continue;
      }
      WEIR_RETURN_IF_ERROR(own.status());
      status = *own ? absl::OkStatus() : absl::AlreadyExistsError("it already exists");
    }
    if (status.ok()) upload_id_.clear();
    return status;
  }
  return absl::UnavailableError("the store says that it exists, and then that it does not");
}

}  // namespace weir::s3
