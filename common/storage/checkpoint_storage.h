#ifndef WEIR_COMMON_STORAGE_CHECKPOINT_STORAGE_H_
#define WEIR_COMMON_STORAGE_CHECKPOINT_STORAGE_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "common/storage/folder.h"
#include "common/storage/s3/bucket.h"
#include "common/storage/storage.h"

namespace weir {

// The places in a checkpoint. All are null for a job that has none.
struct CheckpointStorage {
  // `location` is the value of --checkpoint. Touches nothing. The default options are for a
  // command, whose user would rather hear of an outage than wait for its end.
  static absl::StatusOr<CheckpointStorage> Open(const std::string& location,
                                                const BucketOptions& options = {absl::Seconds(20)});

  bool in_bucket() const { return log_parts != nullptr; }

  // The leases, and in a folder the log. It is a Folder unless it is in a bucket.
  std::unique_ptr<Storage> root;
  // Executors write these two, and only the driver deletes from them.
  std::unique_ptr<Storage> blocks;
  std::unique_ptr<Storage> state;
  // In a bucket, the log.
  std::unique_ptr<Storage> log_parts{};
};

}  // namespace weir

#endif  // WEIR_COMMON_STORAGE_CHECKPOINT_STORAGE_H_
