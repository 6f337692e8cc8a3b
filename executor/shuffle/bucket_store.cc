#include "executor/shuffle/bucket_store.h"

#include <algorithm>

#include "common/rpc/peer.h"
#include "common/status.h"

namespace weir::executor {

absl::Status BucketStore::CheckRoom(size_t bytes) const {
  const MutexLock lock(mutex_);
  if (bytes_ + bytes <= limit_) return absl::OkStatus();
  return Error(Code::kResourceExhausted,
               "one batch's shuffle data on this executor is over --shuffle_mb={}; raise it, or "
               "make batches smaller with --max_rate or --batch_interval",
               limit_ >> 20);
}

absl::Status BucketStore::Put(int64_t attempt, uint32_t shuffle, std::vector<std::string> buckets) {
  size_t bytes = 0;
  for (const std::string& bucket : buckets) bytes += bucket.size();
  WEIR_RETURN_IF_ERROR(CheckRoom(bytes));
  const MutexLock lock(mutex_);
  bytes_ += bytes;
  outputs_.try_emplace({attempt, shuffle}, std::move(buckets));
  return absl::OkStatus();
}

absl::StatusOr<std::string_view> BucketStore::Get(const proto::BucketId& id) const {
  const MutexLock lock(mutex_);
  const auto found = outputs_.find({id.attempt(), id.shuffle()});
  if (found == outputs_.end() || id.partition() >= found->second.size()) {
    return absl::NotFoundError("the executor no longer has that shuffle data");
  }
  return found->second[id.partition()];
}

absl::StatusOr<std::string> BucketStore::ReadChunk(const proto::FetchRequest& request) const {
  std::string chunk;
  size_t skip = request.skip();
  for (const proto::BucketId& id : request.buckets()) {
    WEIR_ASSIGN_OR_RETURN(const std::string_view bucket, Get(id));
    const size_t skipped = std::min(skip, bucket.size());
    skip -= skipped;
    chunk.append(bucket.substr(skipped, rpc::kChunkBytes - chunk.size()));
  }
  return chunk;
}

}  // namespace weir::executor
