#include "driver/checkpoint/log_stores.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "common/status.h"
#include "driver/checkpoint/log_format.h"

namespace weir::driver {

std::string NameOf(std::string_view prefix, Epoch epoch) {
  return fmt::format("{}{:010}", prefix, epoch.value());
}

std::optional<Epoch> EpochOf(std::string_view prefix, const std::string& name) {
  int64_t number = 0;
  if (!name.starts_with(prefix)) return std::nullopt;
  std::from_chars(name.data() + prefix.size(), name.data() + name.size(), number);
  if (name != NameOf(prefix, Epoch(number))) return std::nullopt;
  return Epoch(number);
}

std::optional<Epoch> Highest(std::string_view prefix, const std::vector<std::string>& names) {
  std::optional<Epoch> highest;
  for (const std::string& name : names) highest = std::max(highest, EpochOf(prefix, name));
  return highest;
}

absl::StatusOr<Epoch> LatestEpoch(const Storage& root, const std::vector<std::string>& names) {
  if (std::ranges::count(names, kSavepointMark) > 0) {
    return Error(Code::kInvalidArgument,
                 "{0} is a savepoint, which never changes; make a checkpoint from it with "
                 "'savepoint restore --savepoint={0} --checkpoint=DIR'",
                 root.location());
  }
  return std::max(Highest(kLeasePrefix, names), Highest(kLogPrefix, names)).value_or(Epoch());
}

absl::Status CheckLatest(Storage& root, Epoch epoch) {
  WEIR_ASSIGN_OR_RETURN(const std::vector<std::string> names, root.List());
  WEIR_ASSIGN_OR_RETURN(const Epoch latest, LatestEpoch(root, names));
  if (latest < epoch) return Damaged(root.location(), "its files have been removed");
  return latest == epoch ? absl::OkStatus() : TakenOver(root);
}

absl::StatusOr<std::optional<JobProgress>> ReadLogFile(Storage& root) {
  // A driver that is taking over may move the log between the listing and the reading.
  for (int tries = 0; tries < 10; ++tries) {
    WEIR_ASSIGN_OR_RETURN(const std::vector<std::string> names, root.List());
    const std::optional<Epoch> latest = Highest(kLogPrefix, names);
    if (!latest && !Highest(kLeasePrefix, names)) return std::nullopt;
    if (!latest) continue;
    const std::string name = NameOf(kLogPrefix, *latest);
    const absl::StatusOr<std::string> bytes = root.Get(name, 0, kMaxLogBytes + 1);
    if (absl::IsNotFound(bytes.status())) continue;
    WEIR_RETURN_IF_ERROR(bytes.status());
    WEIR_ASSIGN_OR_RETURN(JobProgress progress, DecodeLogAt(root.Locate(name), *bytes));
    return progress;
  }
  return Damaged(root.location(), "it has been used, but its log file is missing");
}

absl::StatusOr<JobProgress> DecodeLogAt(const std::string& path, std::string_view bytes) {
  if (bytes.size() > kMaxLogBytes) {
    return Error(Code::kOutOfRange, "{} is larger than the limit of {} bytes", path, kMaxLogBytes);
  }
  absl::StatusOr<JobProgress> progress = DecodeLog(bytes);
  if (absl::IsDataLoss(progress.status())) return Damaged(path, ToText(progress.status()));
  WEIR_RETURN_IF_ERROR(Annotate(progress.status(), "cannot use the checkpoint " + path));
  return progress;
}

absl::Status Damaged(const std::string& path, std::string_view how) {
  return Error(Code::kDataLoss,
               "the checkpoint is damaged: {}: {}; move it aside, and start a new one from the "
               "group's commits or --start_offsets",
               path, how);
}

absl::Status TakenOver(const Storage& root) {
  return Error(Code::kAborted, "another driver has taken over the checkpoint {}", root.location());
}

absl::Status CannotWrite(const absl::Status& why) {
  return Error(why.code(),
               "cannot write the checkpoint: {}; mend that and start again, and the job resumes "
               "where it was",
               why);
}

}  // namespace weir::driver
