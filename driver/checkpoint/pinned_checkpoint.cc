#include "driver/checkpoint/pinned_checkpoint.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>
#include <vector>

#include "common/blocks.h"
#include "common/file.h"
#include "common/status.h"
#include "common/storage/checkpoint_storage.h"
#include "driver/checkpoint/checkpoint.h"

namespace weir::driver {
namespace {

constexpr int kMaxPinTries = 100;

// An object cannot be held open, so it is copied to a file with no name.
absl::StatusOr<Fd> Download(Storage& from, const std::string& name) {
  constexpr size_t kPartBytes = 8 << 20;
  const Path folder = std::filesystem::temp_directory_path();
  WEIR_ASSIGN_OR_RETURN(Fd file, OpenFile(folder, O_TMPFILE | O_RDWR));
  for (uint64_t position = 0;; position += kPartBytes) {
    WEIR_ASSIGN_OR_RETURN(const std::string part, from.Get(name, position, kPartBytes));
    WEIR_RETURN_IF_ERROR(WriteAll(file.get(), part, folder));
    if (part.size() < kPartBytes) return file;
  }
}

class OpenFiles final : public Storage {
 public:
  static absl::StatusOr<std::unique_ptr<Storage>> Open(Storage& from, bool in_bucket,
                                                       const std::set<std::string>& names) {
    auto files = std::make_unique<OpenFiles>();
    files->location_ = from.location();
    for (const std::string& name : names) {
      WEIR_ASSIGN_OR_RETURN(files->open_[name], in_bucket ? Download(from, name)
                                                          : OpenFile(from.Locate(name), O_RDONLY));
    }
    return files;
  }

  std::string location() const override { return location_; }

  absl::StatusOr<std::string> Get(const std::string& name, uint64_t start, size_t size) override {
    const auto found = open_.find(name);
    if (found == open_.end()) return Error(Code::kNotFound, "{} is not pinned", Locate(name));
    struct stat file{};
    if (fstat(found->second.get(), &file) != 0) return FileError("examine", Locate(name));
    const auto end = static_cast<uint64_t>(file.st_size);
    start = std::min(start, end);
    return ReadAt(found->second, static_cast<int64_t>(start), std::min<uint64_t>(size, end - start),
                  Locate(name));
  }

  absl::StatusOr<std::vector<std::string>> List() override {
    std::vector<std::string> names;
    for (const auto& [name, fd] : open_) names.push_back(name);
    return names;
  }

  absl::Status Prepare() override { return ReadOnly(); }
  absl::Status PutIfAbsent(const std::string& /*name*/, const Parts& /*parts*/) override {
    return ReadOnly();
  }
  absl::Status Delete(const std::string& /*name*/) override { return ReadOnly(); }

 private:
  static absl::Status ReadOnly() { return absl::InternalError("pinned files cannot change"); }

  std::string location_;
  std::map<std::string, Fd> open_;
};

absl::StatusOr<PinnedCheckpoint> PinFilesOf(JobProgress progress, const CheckpointStorage& storage,
                                            const std::optional<std::string>& only_state) {
  std::set<std::string> state_files;
  for (const auto& [name, state] : progress.states()) {
    if (only_state.value_or(name) != name) continue;
    for (const proto::StateFile& file : state.files()) state_files.insert(file.name());
  }
  std::set<std::string> blocks;
  proto::LogHead head = progress.ToLogHead();
  ForEachNeededSlice(head, [&](const proto::Slice& slice) {
    if (slice.has_block() && !only_state) blocks.insert(BlockName(slice.block()));
  });
  PinnedCheckpoint pinned{std::move(progress), nullptr, nullptr};
  WEIR_ASSIGN_OR_RETURN(pinned.blocks,
                        OpenFiles::Open(*storage.blocks, storage.in_bucket(), blocks));
  WEIR_ASSIGN_OR_RETURN(pinned.state,
                        OpenFiles::Open(*storage.state, storage.in_bucket(), state_files));
  return pinned;
}

}  // namespace

// The driver deletes a file only once its log no longer names it. So one that is missing twice in a
// row, with the log read in between, is lost.
absl::StatusOr<PinnedCheckpoint> PinCheckpoint(const std::string& folder,
                                               const std::optional<std::string>& only_state) {
  WEIR_ASSIGN_OR_RETURN(const NamedCheckpoint named, NamedCheckpoint::Open(folder));
  absl::Status missing;
  for (int tries = 0; tries < kMaxPinTries; ++tries) {
    WEIR_ASSIGN_OR_RETURN(JobProgress progress, named.Read());
    absl::StatusOr<PinnedCheckpoint> pinned =
        PinFilesOf(std::move(progress), named.storage, only_state);
    if (!absl::IsNotFound(pinned.status())) return pinned;
    if (std::exchange(missing, pinned.status()) != pinned.status()) continue;
    return Error(Code::kDataLoss, "{} lacks a file that its log names: {}", folder, missing);
  }
  return Error(Code::kUnavailable,
               "the job replaced its files {} times before they could be opened; try again, or "
               "stop the job first",
               kMaxPinTries);
}

}  // namespace weir::driver
