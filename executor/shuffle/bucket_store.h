#ifndef WEIR_EXECUTOR_SHUFFLE_BUCKET_STORE_H_
#define WEIR_EXECUTOR_SHUFFLE_BUCKET_STORE_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "common/mutex.h"
#include "proto/messages.pb.h"

namespace weir::executor {

// The shuffle data that this executor's tasks wrote in one batch. Thread-safe.
class BucketStore {
 public:
  explicit BucketStore(size_t limit) : limit_(limit) {}

  // Fails with ResourceExhausted if `bytes` more would pass the limit.
  absl::Status CheckRoom(size_t bytes) const;

  absl::Status Put(int64_t attempt, uint32_t shuffle, std::vector<std::string> buckets);

  // The view is valid for as long as the store. Fails with NotFound.
  absl::StatusOr<std::string_view> Get(const proto::BucketId& id) const;

  // Answers a peer with up to rpc::kChunkBytes.
  absl::StatusOr<std::string> ReadChunk(const proto::FetchRequest& request) const;

 private:
  const size_t limit_;
  mutable Mutex mutex_;
  size_t bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  std::map<std::pair<int64_t, uint32_t>, std::vector<std::string>> outputs_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace weir::executor

#endif  // WEIR_EXECUTOR_SHUFFLE_BUCKET_STORE_H_
