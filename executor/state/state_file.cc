#include "executor/state/state_file.h"

#include <fcntl.h>

#include <string>
#include <string_view>

#include "common/hash.h"
#include "common/status.h"

namespace weir::executor {
namespace {

using internal::AppendBigEndian;
using internal::ByteReader;

// The log names these files, so a change to them is a new version of the log.
constexpr std::string_view kMagic = "WEIRSTATE1\n";
constexpr size_t kChunkBytes = 1 << 20;
constexpr size_t kFrameBytes = 8;

absl::Status Damaged(const Path& path, uint64_t position) {
  return Error(Code::kDataLoss,
               "the checkpoint is damaged: {} at byte {}; restore it from a copy, or give up that "
               "state with 'checkpoint reset --drop_state'",
               path.native(), position);
}

bool RestoreChunk(std::string_view chunk, StateLane& lane) {
  for (ByteReader in(chunk); !in.empty();) {
    const std::string_view rest = in.rest();
    const CellRecord record = CellRecord::Read(in);
    if (!in.ok()) return false;
    lane.Restore(rest.substr(0, rest.size() - in.size()), record);
  }
  return true;
}

}  // namespace

absl::StatusOr<uint64_t> WriteStateFile(const Path& path, std::span<const Cell* const> cells) {
  WEIR_ASSIGN_OR_RETURN(const Fd file, OpenFile(path, O_WRONLY | O_CREAT | O_EXCL));
  WEIR_RETURN_IF_ERROR(WriteAll(file.get(), kMagic, path));
  uint64_t size = kMagic.size();
  std::string chunk;
  for (auto next = cells.begin(); next != cells.end(); chunk.clear()) {
    while (next != cells.end() && chunk.size() < kChunkBytes) chunk.append((*next++)->record());
    std::string frame;
    AppendBigEndian(static_cast<uint32_t>(chunk.size()), frame);
    AppendBigEndian(Crc32c(chunk), frame);
    WEIR_RETURN_IF_ERROR(WriteAll(file.get(), frame, path));
    WEIR_RETURN_IF_ERROR(WriteAll(file.get(), chunk, path));
    size += frame.size() + chunk.size();
  }
  WEIR_RETURN_IF_ERROR(SyncFile(file, path));
  WEIR_RETURN_IF_ERROR(SyncFolder(path.parent_path()));
  return size;
}

absl::Status ReadStateFile(const Path& path, uint64_t size, StateLane& lane,
                           const std::function<absl::Status()>& check) {
  const absl::StatusOr<Fd> file = OpenFile(path, O_RDONLY);
  if (absl::IsNotFound(file.status())) {
    return Error(Code::kDataLoss,
                 "{}; executors must share the --checkpoint folder with the driver", file.status());
  }
  WEIR_RETURN_IF_ERROR(file.status());
  uint64_t position = 0;
  const auto read = [&](uint64_t bytes) -> absl::StatusOr<std::string> {
    if (bytes > size - position) return Damaged(path, position);
    WEIR_ASSIGN_OR_RETURN(std::string part,
                          ReadAt(*file, static_cast<int64_t>(position), bytes, path));
    if (part.size() != bytes) return Damaged(path, position + part.size());
    position += bytes;
    return part;
  };
  WEIR_ASSIGN_OR_RETURN(const std::string magic, read(kMagic.size()));
  if (magic != kMagic) return Damaged(path, 0);
  while (position < size) {
    const uint64_t start = position;
    WEIR_ASSIGN_OR_RETURN(const std::string frame, read(kFrameBytes));
    ByteReader in(frame);
    WEIR_ASSIGN_OR_RETURN(const std::string chunk, read(in.BigEndian<uint32_t>()));
    if (chunk.empty() || Crc32c(chunk) != in.BigEndian<uint32_t>() || !RestoreChunk(chunk, lane)) {
      return Damaged(path, start);
    }
    WEIR_RETURN_IF_ERROR(check());
  }
  return absl::OkStatus();
}

}  // namespace weir::executor
