#ifndef WEIR_TESTS_SIM_MODEL_DISK_H_
#define WEIR_TESTS_SIM_MODEL_DISK_H_

#include <functional>
#include <map>
#include <memory>
#include <random>
#include <string>
#include <utility>

#include <algorithm>
#include <vector>
#include "common/status.h"
#include "common/storage/folder.h"

namespace weir::sim {

// A folder in memory that knows what has been synced.
struct Disk {
  struct File {
    std::string bytes;
    size_t synced = 0;
    int64_t overwrites = 0;
    bool locked = false;
  };

  // Keeps any part of what was not synced, with or without zeros in place of the rest.
  void CutPower(std::mt19937_64& random) {
    if (random() % 2 == 0) files = synced_files;
    for (const auto& [name, file] : files) {
      const size_t size = file->bytes.size();
      file->bytes.resize(file->synced + random() % (size - file->synced + 1));
      if (random() % 2 == 0) file->bytes.resize(size);
      file->synced = file->bytes.size();
    }
    synced_files = files;
  }

  // What `cp` makes of it.
  Disk Copy() const {
    Disk copy;
    for (const auto& [name, file] : files)
      copy.files[name] = std::make_shared<File>(File{file->bytes, file->bytes.size()});
    return copy;
  }

  std::map<std::string, std::shared_ptr<File>> files;
  std::map<std::string, std::shared_ptr<File>> synced_files;
  bool full = false;  // A write that needs more room then gets halfway, and fails.
};

// One process's view of a Disk. `before` runs ahead of each operation, and can fail it.
class ModelFolder final : public Folder {
 public:
  explicit ModelFolder(
      Disk& disk, std::function<absl::Status()> before = [] { return absl::OkStatus(); })
      : disk_(disk), before_(std::move(before)) {}

  // What the end of the process does.
  void ReleaseLocks() {
    for (const auto& file : std::exchange(locked_, {})) file->locked = false;
  }

  std::string location() const override { return "model"; }
  absl::Status Prepare() override { return before_(); }

  absl::StatusOr<std::vector<std::string>> List() override {
    WEIR_RETURN_IF_ERROR(before_());
    std::vector<std::string> names;
    for (const auto& [name, file] : disk_.files) names.push_back(name);
    return names;
  }

  absl::StatusOr<std::string> Get(const std::string& name, uint64_t start, size_t size) override {
    WEIR_ASSIGN_OR_RETURN(const auto file, Find(name));
    return file->bytes.substr(std::min(start, file->bytes.size()), size);
  }

  absl::StatusOr<std::unique_ptr<WritableFile>> Create(const std::string& name) override {
    WEIR_RETURN_IF_ERROR(before_());
    if (disk_.files.contains(name)) return absl::AlreadyExistsError(name);
    return std::make_unique<Writer>(*this, disk_.files[name] = std::make_shared<Disk::File>());
  }

  absl::Status Rename(const std::string& from, const std::string& to) override {
    WEIR_RETURN_IF_ERROR(before_());
    const auto entry = disk_.files.extract(from);
    if (entry.empty()) return absl::NotFoundError(from);
    disk_.files[to] = entry.mapped();
    return absl::OkStatus();
  }

  absl::Status Delete(const std::string& name) override {
    WEIR_RETURN_IF_ERROR(before_());
    disk_.files.erase(name);
    return absl::OkStatus();
  }

  absl::Status Sync() override {
    WEIR_RETURN_IF_ERROR(before_());
    disk_.synced_files = disk_.files;
    return absl::OkStatus();
  }

  absl::StatusOr<std::unique_ptr<WritableFile>> Lock(const std::string& name) override {
    WEIR_ASSIGN_OR_RETURN(const auto file, Find(name));
    locked_.emplace_back(file)->locked = true;
    return std::make_unique<Writer>(*this, file);
  }

  absl::StatusOr<LockState> Examine(const std::string& name) override {
    WEIR_ASSIGN_OR_RETURN(const auto file, Find(name));
    return LockState{!file->bytes.empty() && !file->locked, std::to_string(file->overwrites)};
  }

 private:
  class Writer final : public WritableFile {
   public:
    Writer(ModelFolder& owner, std::shared_ptr<Disk::File> file)
        : owner_(owner), file_(std::move(file)) {}

    absl::Status Append(std::string_view bytes) override {
      WEIR_RETURN_IF_ERROR(owner_.before_());
      const bool full = owner_.disk_.full;
      file_->bytes.append(bytes.substr(0, bytes.size() / (full ? 2 : 1)));
      return full ? absl::ResourceExhaustedError("the disk is full") : absl::OkStatus();
    }

    absl::Status Overwrite(std::string_view bytes) override {
      WEIR_RETURN_IF_ERROR(owner_.before_());
      if (file_->bytes.size() < bytes.size() && owner_.disk_.full)
        return absl::ResourceExhaustedError("the disk is full");
      file_->bytes.replace(0, bytes.size(), bytes);
      ++file_->overwrites;
      return absl::OkStatus();
    }

    absl::Status Sync() override {
      WEIR_RETURN_IF_ERROR(owner_.before_());
      file_->synced = file_->bytes.size();
      return absl::OkStatus();
    }

   private:
    ModelFolder& owner_;
    const std::shared_ptr<Disk::File> file_;
  };

  absl::StatusOr<std::shared_ptr<Disk::File>> Find(const std::string& name) {
    WEIR_RETURN_IF_ERROR(before_());
    if (!disk_.files.contains(name)) return absl::NotFoundError(name);
    return disk_.files[name];
  }

  Disk& disk_;
  const std::function<absl::Status()> before_;
  std::vector<std::shared_ptr<Disk::File>> locked_;
};

}  // namespace weir::sim

#endif  // WEIR_TESTS_SIM_MODEL_DISK_H_
