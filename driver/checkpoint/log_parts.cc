#include "driver/checkpoint/log_parts.h"

#include <algorithm>
#include <utility>

#include "common/file.h"
#include "common/hash.h"
#include "common/status.h"
#include "driver/checkpoint/log_stores.h"
#include "weir/internal/bytes.h"

namespace weir::driver {
namespace {

constexpr std::string_view kPartMagic = "WEIRPART1\n";

// With the name in it, a part that was copied to another place fails too.
uint32_t ChecksumOf(PartId id, const LogPart& part) {
  return Crc32c(id.name() + static_cast<char>(part.kind) + part.bytes);
}

}  // namespace

std::string PartId::name() const {
  return fmt::format("part-{:010}-{:012}", epoch.value(), number);
}

absl::StatusOr<std::vector<PartId>> ListParts(Storage& parts) {
  WEIR_ASSIGN_OR_RETURN(const std::vector<std::string> names, parts.List());
  std::vector<PartId> ids;
  for (const std::string& name : names) {
    const std::vector<int64_t> numbers = NumbersInName(name, "part");
    if (numbers.size() == 2) ids.push_back({Epoch(numbers[0]), numbers[1]});
  }
  std::ranges::sort(ids);
  return ids;
}

absl::Status PutPart(Storage& parts, PartId id, const LogPart& part) {
  std::string bytes(kPartMagic);
  internal::AppendBigEndian(ChecksumOf(id, part), bytes);
  return PutIfAbsent(parts, id.name(), bytes + static_cast<char>(part.kind) + part.bytes);
}

absl::StatusOr<LogPart> GetPart(Storage& parts, PartId id) {
  WEIR_ASSIGN_OR_RETURN(const std::string bytes, parts.Get(id.name(), 0, kMaxLogBytes));
  internal::ByteReader in(bytes);
  const bool is_part = in.Take(kPartMagic.size()) == kPartMagic;
  const auto checksum = in.BigEndian<uint32_t>();
  const auto kind = static_cast<PartKind>(in.BigEndian<uint8_t>());
  LogPart part{kind, std::string(in.rest())};
  if (is_part && in.ok() && checksum == ChecksumOf(id, part)) return part;
  return Damaged(parts.Locate(id.name()), "it fails its checksum, or a newer Weir wrote it");
}

absl::StatusOr<JobProgress> ReadParts(Storage& parts, PartId last) {
  std::string log;
  for (PartId id = last; id.number >= 0 && last.number - id.number <= 2 * kPartsOfHead;
       --id.number) {
    WEIR_ASSIGN_OR_RETURN(const LogPart part, GetPart(parts, id));
    // A successor that was slow may have put a seal where a part had been deleted.
    if (part.kind == PartKind::kSeal && id != last) return absl::NotFoundError(id.name());
    log.insert(0, part.bytes);
    if (part.kind == PartKind::kHead) return DecodeLogAt(parts.Locate(id.name()), log);
  }
  return Damaged(parts.Locate(last.name()), "no head comes before it");
}

}  // namespace weir::driver
