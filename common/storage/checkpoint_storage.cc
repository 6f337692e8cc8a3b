#include "common/storage/checkpoint_storage.h"

#include "common/status.h"

namespace weir {

absl::StatusOr<CheckpointStorage> CheckpointStorage::Open(const std::string& location,
                                                          const BucketOptions& options) {
  if (location.empty()) return CheckpointStorage();
  const Path root = location;
  if (!IsBucketUrl(location)) {
    return CheckpointStorage{PosixFolder(root), PosixFolder(root / "blocks"),
                             PosixFolder(root / "state")};
  }
  CheckpointStorage storage;
  WEIR_ASSIGN_OR_RETURN(storage.root, OpenBucket(location, options));
  WEIR_ASSIGN_OR_RETURN(storage.blocks, OpenBucket(root / "blocks", options));
  WEIR_ASSIGN_OR_RETURN(storage.state, OpenBucket(root / "state", options));
  WEIR_ASSIGN_OR_RETURN(storage.log_parts, OpenBucket(root / "log", options));
  return storage;
}

}  // namespace weir
