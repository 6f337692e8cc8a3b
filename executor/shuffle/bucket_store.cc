#include "executor/shuffle/bucket_store.h"

#include <algorithm>

#include "common/rpc/peer.h"
#include "common/status.h"

namespace weir::executor {
namespace {

// For less than this, a fetch would cost more than carrying the buckets through the driver.
constexpr size_t kMaxCarriedBytes = 1 << 10;

absl::Status Missing() {
  return absl::NotFoundError("the executor no longer has that shuffle data");
}

}  // namespace

absl::Status ShuffleOutput::Flush(size_t partition) {
  std::string& buffer = buffers_[partition];
  if (buffer.empty()) return absl::OkStatus();
  pieces_[partition].emplace_back(spool_.size(), buffer.size());
  absl::Status status = spool_.Append(buffer);
  buffer.clear();
  return status;
}

absl::StatusOr<bool> ShuffleOutput::Seal(proto::TaskResult::Shuffle& description) {
  for (size_t i = 0; i < buffers_.size(); ++i) WEIR_RETURN_IF_ERROR(Flush(i));
  buffers_.clear();
  WEIR_ASSIGN_OR_RETURN(sealed_, spool_.Seal());
  const bool carried = sealed_.size() <= kMaxCarriedBytes;
  for (const auto& pieces : pieces_) {
    size_t bytes = 0;
    std::string* bucket = carried ? description.add_buckets() : nullptr;
    for (const auto& [start, size] : pieces) {
      bytes += size;
      if (carried) bucket->append(sealed_.substr(start, size));
    }
    description.add_bucket_sizes(bytes);
  }
  return !carried;
}

absl::StatusOr<std::vector<std::string_view>> ShuffleOutput::Bucket(size_t partition) const {
  if (partition >= pieces_.size()) return Missing();
  std::vector<std::string_view> views;
  for (const auto& [start, size] : pieces_[partition]) views.push_back(sealed_.substr(start, size));
  return views;
}

void BucketStore::Put(int64_t attempt, uint32_t shuffle, std::unique_ptr<ShuffleOutput> output) {
  const MutexLock lock(mutex_);
  outputs_.try_emplace({attempt, shuffle}, std::move(output));
}

absl::StatusOr<std::vector<std::string_view>> BucketStore::Get(const proto::BucketId& id) const {
  const MutexLock lock(mutex_);
  const auto found = outputs_.find({id.attempt(), id.shuffle()});
  if (found == outputs_.end()) return Missing();
  return found->second->Bucket(id.partition());
}

absl::StatusOr<std::string> BucketStore::ReadChunk(const proto::FetchRequest& request) const {
  std::string chunk;
  size_t skip = request.skip();
  for (const proto::BucketId& id : request.buckets()) {
    WEIR_ASSIGN_OR_RETURN(const std::vector<std::string_view> pieces, Get(id));
    for (const std::string_view piece : pieces) {
      const size_t skipped = std::min(skip, piece.size());
      skip -= skipped;
      chunk.append(piece.substr(skipped, rpc::kChunkBytes - chunk.size()));
    }
  }
  return chunk;
}

}  // namespace weir::executor
