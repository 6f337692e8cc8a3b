#include "common/file.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "common/status.h"

namespace weir {

Fd::~Fd() {
  if (valid()) close(fd_);
}

absl::Status FileError(std::string_view action, const Path& path) {
  Code code = Code::kInternal;
  if (errno == ENOSPC || errno == EDQUOT || errno == EFBIG) code = Code::kResourceExhausted;
  if (errno == ENOENT) code = Code::kNotFound;
  if (errno == EEXIST || errno == ENOTEMPTY) code = Code::kAlreadyExists;
  return SystemError(code, fmt::format("cannot {} {}", action, path.native()));
}

absl::StatusOr<Fd> OpenFile(const Path& path, int flags) {
  Fd fd(open(path.c_str(), flags | O_CLOEXEC, 0666));
  if (!fd.valid()) return FileError("open", path);
  return fd;
}

absl::Status WriteAll(int fd, std::string_view bytes, const Path& path) {
  while (!bytes.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(write(fd, bytes.data(), bytes.size()));
    if (written < 0) return FileError("write", path);
    bytes.remove_prefix(static_cast<size_t>(written));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> ReadFile(const Path& path, size_t limit) {
  WEIR_ASSIGN_OR_RETURN(const Fd fd, OpenFile(path, O_RDONLY));
  std::string bytes;
  std::array<char, 65536> chunk{};
  while (bytes.size() <= limit) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(fd.get(), chunk.data(), chunk.size()));
    if (count < 0) return FileError("read", path);
    if (count == 0) return bytes;
    bytes.append(chunk.data(), static_cast<size_t>(count));
  }
  return Error(Code::kOutOfRange, "{} is larger than the limit of {} bytes", path.native(), limit);
}

}  // namespace weir
