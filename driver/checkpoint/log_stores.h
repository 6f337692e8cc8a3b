// The two kinds of LogStore, and what they share.

#ifndef WEIR_DRIVER_CHECKPOINT_LOG_STORES_H_
#define WEIR_DRIVER_CHECKPOINT_LOG_STORES_H_

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "driver/checkpoint/checkpoint.h"

namespace weir::driver {

// Their arguments must outlive the results.
std::unique_ptr<LogStore> FolderLog(Folder& folder);
std::unique_ptr<LogStore> BucketLog(Storage& root, Storage& parts);

// An empty file that makes its place a savepoint.
inline constexpr const char* kSavepointMark = "WEIR-SAVEPOINT-1";
inline constexpr std::string_view kLeasePrefix = "lease-";
inline constexpr std::string_view kLogPrefix = "log-";
// Far more than a job with a million partitions would write.
inline constexpr size_t kMaxLogBytes = size_t{1} << 30;

// Such as "log-0000000007".
std::string NameOf(std::string_view prefix, Epoch epoch);
// Of a name that is just that, so a copy such as "log-0000000007.bak" has none.
std::optional<Epoch> EpochOf(std::string_view prefix, const std::string& name);
std::optional<Epoch> Highest(std::string_view prefix, const std::vector<std::string>& names);

// The highest of any lease or log among the names in `root`, or zero. Fails on a savepoint.
absl::StatusOr<Epoch> LatestEpoch(const Storage& root, const std::vector<std::string>& names);
// Lists `root`, and fails unless that is its latest epoch.
absl::Status CheckLatest(Storage& root, Epoch epoch);

// Reads the log that is one file in `root`, as that of a folder or a savepoint is.
absl::StatusOr<std::optional<JobProgress>> ReadLogFile(Storage& root);
// `path` is for the error.
absl::StatusOr<JobProgress> DecodeLogAt(const std::string& path, std::string_view bytes);

absl::Status Damaged(const std::string& path, std::string_view how);
absl::Status TakenOver(const Storage& root);
absl::Status CannotWrite(const absl::Status& why);

}  // namespace weir::driver

#endif  // WEIR_DRIVER_CHECKPOINT_LOG_STORES_H_
