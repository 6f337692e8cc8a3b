#include "driver/checkpoint/directory.h"

#include <fcntl.h>

#include <utility>

#include "common/status.h"

namespace weir::driver {
namespace {

// Far more than a job with a million partitions would write.
constexpr size_t kMaxFileBytes = size_t{1} << 30;

class PosixFile final : public AppendFile {
 public:
  PosixFile(Fd fd, Path folder) : fd_(std::move(fd)), folder_(std::move(folder)) {}
  absl::Status Append(std::string_view bytes) override {
    return WriteAll(fd_.get(), bytes, folder_);
  }
  absl::Status Sync() override { return SyncFile(fd_, folder_); }

 private:
  const Fd fd_;
  const Path folder_;  // For messages, since the file itself gets renamed.
};

class PosixDirectory final : public Directory {
 public:
  explicit PosixDirectory(Path path) : path_(std::move(path)) {}

  const Path& path() const override { return path_; }
  absl::StatusOr<std::vector<std::string>> List() override { return ListFolder(path_); }
  absl::StatusOr<std::string> Read(const std::string& name) override {
    return ReadFile(path_ / name, kMaxFileBytes);
  }
  absl::StatusOr<std::unique_ptr<AppendFile>> Create(const std::string& name) override {
    WEIR_ASSIGN_OR_RETURN(Fd fd, OpenFile(path_ / name, O_WRONLY | O_CREAT | O_EXCL));
    return std::make_unique<PosixFile>(std::move(fd), path_);
  }
  absl::Status Rename(const std::string& from, const std::string& to) override {
    return RenameFile(path_ / from, path_ / to);
  }
  absl::Status Remove(const std::string& name) override { return RemoveFile(path_ / name); }
  absl::Status Sync() override { return SyncFolder(path_); }

 private:
  const Path path_;
};

}  // namespace

std::unique_ptr<Directory> RealDirectory(Path path) {
  return std::make_unique<PosixDirectory>(std::move(path));
}

}  // namespace weir::driver
