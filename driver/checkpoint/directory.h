#ifndef WEIR_DRIVER_CHECKPOINT_DIRECTORY_H_
#define WEIR_DRIVER_CHECKPOINT_DIRECTORY_H_

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "common/file.h"

namespace weir::driver {

class AppendFile {
 public:
  virtual ~AppendFile() = default;
  virtual absl::Status Append(std::string_view bytes) = 0;
  virtual absl::Status Sync() = 0;
};

// All that a checkpoint asks of a file system, so that a test can stand in for one and cut its
// power. Contents are durable after the file's Sync(), and names after the directory's. Errors are
// those of common/file.h.
class Directory {
 public:
  virtual ~Directory() = default;

  virtual const Path& path() const = 0;
  virtual absl::StatusOr<std::vector<std::string>> List() = 0;
  virtual absl::StatusOr<std::string> Read(const std::string& name) = 0;
  // Fails with AlreadyExists, atomically, if the name is taken.
  virtual absl::StatusOr<std::unique_ptr<AppendFile>> Create(const std::string& name) = 0;
  // Replaces `to`, atomically.
  virtual absl::Status Rename(const std::string& from, const std::string& to) = 0;
  virtual absl::Status Remove(const std::string& name) = 0;
  virtual absl::Status Sync() = 0;
};

std::unique_ptr<Directory> RealDirectory(Path path);

}  // namespace weir::driver

#endif  // WEIR_DRIVER_CHECKPOINT_DIRECTORY_H_
