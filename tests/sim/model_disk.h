#ifndef WEIR_TESTS_SIM_MODEL_DISK_H_
#define WEIR_TESTS_SIM_MODEL_DISK_H_

#include <functional>
#include <map>
#include <memory>
#include <random>
#include <string>
#include <utility>

#include "common/status.h"
#include "driver/checkpoint/directory.h"

namespace weir::sim {

// A folder in memory that knows what has been synced.
struct Disk {
  struct File {
    std::string bytes;
    size_t synced = 0;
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

  std::map<std::string, std::shared_ptr<File>> files;
  std::map<std::string, std::shared_ptr<File>> synced_files;
};

// One process's view of a Disk. `before` runs ahead of each operation, and can fail it.
class ModelDirectory final : public driver::Directory {
 public:
  explicit ModelDirectory(
      Disk& disk, std::function<absl::Status()> before = [] { return absl::OkStatus(); })
      : disk_(disk), before_(std::move(before)) {}

  const Path& path() const override { return path_; }

  absl::StatusOr<std::vector<std::string>> List() override {
    WEIR_RETURN_IF_ERROR(before_());
    std::vector<std::string> names;
    for (const auto& [name, file] : disk_.files) names.push_back(name);
    return names;
  }

  absl::StatusOr<std::string> Read(const std::string& name) override {
    WEIR_RETURN_IF_ERROR(before_());
    if (!disk_.files.contains(name)) return absl::NotFoundError(name);
    return disk_.files[name]->bytes;
  }

  absl::StatusOr<std::unique_ptr<driver::AppendFile>> Create(const std::string& name) override {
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

  absl::Status Remove(const std::string& name) override {
    WEIR_RETURN_IF_ERROR(before_());
    disk_.files.erase(name);
    return absl::OkStatus();
  }

  absl::Status Sync() override {
    WEIR_RETURN_IF_ERROR(before_());
    disk_.synced_files = disk_.files;
    return absl::OkStatus();
  }

 private:
  class Writer final : public driver::AppendFile {
   public:
    Writer(ModelDirectory& owner, std::shared_ptr<Disk::File> file)
        : owner_(owner), file_(std::move(file)) {}

    absl::Status Append(std::string_view bytes) override {
      WEIR_RETURN_IF_ERROR(owner_.before_());
      file_->bytes.append(bytes);
      return absl::OkStatus();
    }

    absl::Status Sync() override {
      WEIR_RETURN_IF_ERROR(owner_.before_());
      file_->synced = file_->bytes.size();
      return absl::OkStatus();
    }

   private:
    ModelDirectory& owner_;
    const std::shared_ptr<Disk::File> file_;
  };

  Disk& disk_;
  const std::function<absl::Status()> before_;
  const Path path_ = "model";
};

}  // namespace weir::sim

#endif  // WEIR_TESTS_SIM_MODEL_DISK_H_
