#include "executor/state/state_file.h"

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>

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
// In a bucket, each read is a round trip.
constexpr size_t kReadBytes = 8 << 20;

absl::Status Damaged(const std::string& path, uint64_t position) {
  return Error(Code::kDataLoss,
               "the checkpoint is damaged: {} at byte {}; restore it from a copy, or give up that "
               "state with 'checkpoint reset --drop_state'",
               path, position);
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

absl::StatusOr<uint64_t> WriteStateFile(Storage& storage, const std::string& name,
                                        std::span<const Cell* const> cells) {
  uint64_t size = 0;
  auto next = cells.begin();
  std::string chunk;
  std::string frame;
  std::string_view framed;  // The chunk, once its frame has gone out.
  const auto next_part = [&]() -> std::string_view {
    if (size == 0) return kMagic;
    if (!framed.empty()) return std::exchange(framed, {});
    if (next == cells.end()) return {};
    chunk.clear();
    while (next != cells.end() && chunk.size() < kChunkBytes) chunk.append((*next++)->record());
    frame.clear();
    AppendBigEndian(static_cast<uint32_t>(chunk.size()), frame);
    AppendBigEndian(Crc32c(chunk), frame);
    framed = chunk;
    return frame;
  };
  WEIR_RETURN_IF_ERROR(storage.PutIfAbsent(name, [&] {
    const std::string_view part = next_part();
    size += part.size();
    return part;
  }));
  return size;
}

absl::Status ReadStateFile(Storage& storage, const std::string& name, uint64_t size,
                           StateLane& lane, const std::function<absl::Status()>& check) {
  const std::string path = storage.Locate(name);
  uint64_t position = 0;
  std::string buffer;
  std::string_view ahead;  // The end of that, from `position` on.
  // The result is valid until the next call.
  const auto read = [&](uint64_t bytes) -> absl::StatusOr<std::string_view> {
    if (bytes > size - position) return Damaged(path, position);
    if (bytes > ahead.size()) {
      const uint64_t wanted = std::min(std::max<uint64_t>(bytes, kReadBytes), size - position);
      absl::StatusOr<std::string> found = storage.Get(name, position, wanted);
      if (absl::IsNotFound(found.status())) {
        return Error(Code::kDataLoss,
                     "{}; executors must share the --checkpoint folder with the driver",
                     found.status());
      }
      WEIR_ASSIGN_OR_RETURN(buffer, std::move(found));
      ahead = buffer;
    }
    if (ahead.size() < bytes) return Damaged(path, position + ahead.size());
    position += bytes;
    return std::exchange(ahead, ahead.substr(bytes)).substr(0, bytes);
  };
  WEIR_ASSIGN_OR_RETURN(const std::string_view magic, read(kMagic.size()));
  if (magic != kMagic) return Damaged(path, 0);
  while (position < size) {
    const uint64_t start = position;
    WEIR_ASSIGN_OR_RETURN(const std::string_view frame, read(kFrameBytes));
    ByteReader in(frame);
    const auto length = in.BigEndian<uint32_t>();
    const auto checksum = in.BigEndian<uint32_t>();
    WEIR_ASSIGN_OR_RETURN(const std::string_view chunk, read(length));
    if (chunk.empty() || Crc32c(chunk) != checksum || !RestoreChunk(chunk, lane)) {
      return Damaged(path, start);
    }
    WEIR_RETURN_IF_ERROR(check());
  }
  return absl::OkStatus();
}

}  // namespace weir::executor
