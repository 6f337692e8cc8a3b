#include "executor/task/bucket_reader.h"

#include <utility>
#include <vector>
#include "common/status.h"

namespace weir::executor {

absl::Status BucketReader::Read(Emitter<std::string_view>& emit, proto::TaskResult& result) {
  const std::vector<BucketLocation> buckets = UnpackBuckets(task_.spec, task_.stage().shuffle);
  WEIR_ASSIGN_OR_RETURN(auto fetched, Fetch(buckets, result));
  for (const BucketLocation& bucket : buckets) {
    if (bucket.address.empty()) {
      emit(bucket.data);
    } else if (bucket.address == task_.session().address) {
      WEIR_ASSIGN_OR_RETURN(const auto pieces, task_.scope->buckets.Get(bucket.id));
      for (const std::string_view piece : pieces) emit(piece);
    } else {
      std::string_view& unread = fetched[bucket.address];
      emit(unread.substr(0, bucket.size));
      unread.remove_prefix(bucket.size);
    }
    WEIR_RETURN_IF_ERROR(health_.Check());
  }
  return absl::OkStatus();
}

// Returns each peer's buckets, end to end.
absl::StatusOr<std::map<std::string_view, std::string_view>> BucketReader::Fetch(
    std::span<const BucketLocation> buckets, proto::TaskResult& result) {
  const Session& session = task_.session();
  std::map<std::string_view, std::pair<proto::FetchRequest, size_t>> wanted;
  for (const BucketLocation& bucket : buckets) {
    if (bucket.address.empty() || bucket.address == session.address) continue;
    auto& [request, size] = wanted[bucket.address];
    *request.add_buckets() = bucket.id;
    size += bucket.size;
  }
  std::map<std::string_view, std::string_view> fetched;
  for (auto& [address, want] : wanted) {
    auto& [request, size] = want;
    request.set_epoch(session.epoch.value());
    Spool& bytes = spools_.emplace_back(task_.scope->buckets.budget());
    while (bytes.size() < size) {
      WEIR_RETURN_IF_ERROR(health_.Check());
      request.set_skip(bytes.size());
      const auto chunk = session.peers->Fetch(std::string(address), request, session.peer_timeout);
      if (!chunk.ok() || chunk->empty()) {
        result.set_unreachable(std::string(address));
        return chunk.ok() ? absl::UnavailableError("shuffle data ended early")
                          : Annotate(chunk.status(), "cannot fetch shuffle data");
      }
      WEIR_RETURN_IF_ERROR(bytes.Append(*chunk));
    }
    WEIR_ASSIGN_OR_RETURN(fetched[address], bytes.Seal());
  }
  return fetched;
}

}  // namespace weir::executor
