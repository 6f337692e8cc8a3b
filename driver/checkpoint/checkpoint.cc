#include "driver/checkpoint/checkpoint.h"

#include "common/status.h"
#include "driver/checkpoint/log_stores.h"

namespace weir::driver {

std::unique_ptr<LogStore> LogStore::In(const CheckpointStorage& storage) {
  if (storage.in_bucket()) return BucketLog(*storage.root, *storage.log_parts);
  return FolderLog(static_cast<Folder&>(*storage.root));
}

absl::StatusOr<NamedCheckpoint> NamedCheckpoint::Open(const std::string& location) {
  if (location.empty()) return absl::InvalidArgumentError("give --checkpoint=DIR");
  NamedCheckpoint named;
  WEIR_ASSIGN_OR_RETURN(named.storage, CheckpointStorage::Open(location));
  named.log = LogStore::In(named.storage);
  return named;
}

absl::StatusOr<JobProgress> NamedCheckpoint::Read() const {
  WEIR_ASSIGN_OR_RETURN(std::optional<JobProgress> progress, log->Read());
  if (!progress) return Error(Code::kNotFound, "{} holds no checkpoint", log->location());
  return *std::move(progress);
}

}  // namespace weir::driver
