#include "connectors/files/file_lane.h"

#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "common/clock.h"
#include "common/fencing.h"
#include "common/hash.h"
#include "common/log.h"
#include "common/status.h"
#include "connectors/files/file_set.h"
#include "connectors/files/single_file.h"

namespace weir {
namespace {

// A file that is gone has been moved by another writer of the lane.
absl::Status Replaced(const absl::Status& status) {
  if (!absl::IsNotFound(status)) return status;
  return Error(Code::kUnavailable, "another writer has taken the lane: {}", status);
}

bool IsHiddenFile(const std::string& name) {
  return std::ranges::any_of(std::array{"data", "list", "part", "taken"},
                             [&name](auto kind) { return NumbersInName(name, kind).size() == 3; });
}

}  // namespace

std::optional<FileLane::Marker> FileLane::Marker::Parse(const std::string& name) {
  const int format = name.starts_with("v2") ? 2 : 1;
  const std::vector<int64_t> n = NumbersInName(name, fmt::format("v{}", format));
  if (n.size() != 8) return std::nullopt;
  return Marker{{Epoch(n[0]), n[1]},
                {BatchId(n[2]), absl::FromUnixMillis(n[3])},
                {format, {{Epoch(n[4]), n[5]}, n[6]}, n[7]}};
}

std::string FileLane::Marker::Name() const {
  return fmt::format("v{}-{}-{}-{}-{}-{}-{}-{}-{}", data.format, owner.epoch, owner.sequence,
                     batch.id, absl::ToUnixMillis(batch.time), data.id.writer.epoch,
                     data.id.writer.sequence, data.id.number, data.check);
}

FileLane::FileLane(FileSinkOptions options, Lane lane, std::string extension, bool partitioned)
    : options_(std::move(options)), paths_(options_, std::move(lane), std::move(extension)) {
  if (partitioned || options_.compression != FileCompression::kNone) {
    files_ = std::make_unique<FileSet>(options_, paths_);
  } else {
    files_ = std::make_unique<SingleFile>(options_, paths_);
  }
}

// The folder appears with its marker in it, so two new writers cannot each make one.
absl::Status FileLane::Create() {
  const Path draft = paths_.folder.native() + "." + RandomId();
  WEIR_RETURN_IF_ERROR(CreateFolders(draft));
  WEIR_RETURN_IF_ERROR(OpenFile(draft / Marker().Name(), O_WRONLY | O_CREAT).status());
  WEIR_RETURN_IF_ERROR(SyncFolder(draft));
  const absl::Status placed = RenameFile(draft, paths_.folder);
  if (absl::IsAlreadyExists(placed)) return RemoveFile(draft);
  return placed.ok() ? SyncFolder(paths_.folder.parent_path()) : placed;
}

absl::Status FileLane::Open() {
  if (absl::IsNotFound(ListFolder(paths_.folder).status())) WEIR_RETURN_IF_ERROR(Create());
  WEIR_ASSIGN_OR_RETURN(folder_lock_, OpenFile(paths_.folder, O_RDONLY));
  flock(folder_lock_.get(), LOCK_SH | LOCK_NB);
  return TakeOver();
}

// A run with no checkpoint saves its offsets while its rows are still hidden, and has no successor
// of its own. So the first lane of any job in this directory publishes what dead runs have left.
void FileLane::RescueOrphans() {
  if (paths_.lane.index != 0) return;
  next_rescue_ = Now() + std::max(options_.roll_age, absl::Seconds(1));
  const Path hidden = paths_.folder.parent_path();
  for (const std::string& name : ListFolder(hidden).value_or(std::vector<std::string>())) {
    const std::vector<std::string> parts = absl::StrSplit(name, '.');
    Lane lane{.output = {}, .token = {Epoch(), DrawFirstSequence()}};
    if (parts.size() != 5 || parts[0] != "run" || parts[1] == paths_.lane.output.job_id ||
        !absl::SimpleAtoi(parts[3], &lane.index)) {
      continue;
    }
    const absl::StatusOr<Fd> lock = OpenFile(hidden / name, O_RDONLY);
    if (!lock.ok() || flock(lock->get(), LOCK_EX | LOCK_NB) != 0) continue;
    lane.output.job_id = parts[1];
    lane.output.name = parts[2];
    absl::Status status = FileLane(options_, lane, parts[4]).TakeOver();
    if (status.ok()) status = RemoveFile(hidden / name);
    if (!status.ok()) LogWarning("cannot publish what an earlier run left: {}", status);
  }
}

absl::Status FileLane::TakeOver() {
  WEIR_ASSIGN_OR_RETURN(const std::vector<std::string> names, ListFolder(paths_.folder));
  int markers = 0;
  for (const std::string& name : names) {
    if (const std::optional<Marker> marker = Marker::Parse(name)) {
      marker_ = *marker;
      ++markers;
    }
  }
  if (markers != 1) {
    // A listing can miss, or see twice, a file that is being renamed.
    return Error(Code::kUnavailable, "{} has {} markers that this version can read, and needs one",
                 paths_.folder.native(), markers);
  }
  WEIR_RETURN_IF_ERROR(CheckMayReplace(paths_.lane.token, marker_.owner));
  Marker mine = marker_;
  mine.owner = paths_.lane.token;
  WEIR_RETURN_IF_ERROR(Advance(mine));
  // A recovery that failed, as on a full disk, has left a copy in the room that this one needs.
  for (const std::string& name : names) {
    if (IsHiddenFile(name) && name.ends_with("-0"))
      WEIR_RETURN_IF_ERROR(RemoveFile(paths_.folder / name));
  }
  const auto recover = mine.data.format == 1 ? SingleFile::Recover : FileSet::Recover;
  WEIR_RETURN_IF_ERROR(Replaced(recover(paths_, mine.data)));

  // These were listed before the marker moved, so their writers are all shut out.
  for (const std::string& name : names) {
    if (IsHiddenFile(name)) WEIR_RETURN_IF_ERROR(RemoveFile(paths_.folder / name));
  }
  return absl::OkStatus();
}

absl::Status FileLane::Advance(const Marker& next) {
  WEIR_RETURN_IF_ERROR(
      Replaced(RenameFile(paths_.folder / marker_.Name(), paths_.folder / next.Name())));
  marker_ = next;
  return SyncFolder(paths_.folder);
}

std::optional<FencingToken> FileLane::signer() const {
  const FencingToken signer = marker_.data.id.writer;
  return signer == FencingToken() ? std::nullopt : std::optional(signer);
}

// With no rows waiting, the marker can name a file that does not exist, as if it were published.
absl::Status FileLane::Sign() {
  if (!files_->empty()) return absl::OkStatus();  // Its commits have signed.
  return Advance({paths_.lane.token, marker_.batch, {.id = {paths_.lane.token}}});
}

absl::Status FileLane::AppendLine(std::string_view line, std::string_view folder) {
  return Replaced(files_->AppendLine(folder, line));
}

absl::Status FileLane::Commit(const StoredBatch& batch) {
  const absl::StatusOr<CommittedData> data = files_->Sync();
  WEIR_RETURN_IF_ERROR(Replaced(data.status()));
  WEIR_RETURN_IF_ERROR(Advance({paths_.lane.token, batch, *data}));
  return PublishIfDue();
}

absl::Status FileLane::PublishIfDue() {
  if (Now() >= next_rescue_) RescueOrphans();
  return Replaced(files_->Publish(/*all=*/false));
}

absl::Status FileLane::Close() {
  RescueOrphans();
  WEIR_RETURN_IF_ERROR(Replaced(files_->Publish(/*all=*/true)));
  // With no checkpoint, no later run has a use for the marker.
  return paths_.lane.output.resumable ? absl::OkStatus() : RemoveFile(paths_.folder);
}

}  // namespace weir
