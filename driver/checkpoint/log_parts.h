// A log in a bucket, where nothing can be appended: a run of numbered objects for each epoch.

#ifndef WEIR_DRIVER_CHECKPOINT_LOG_PARTS_H_
#define WEIR_DRIVER_CHECKPOINT_LOG_PARTS_H_

#include <compare>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "common/storage/storage.h"
#include "driver/checkpoint/job_progress.h"
#include "weir/ids.h"

namespace weir::driver {

// So a reader needs at most this many, and a seal.
inline constexpr int64_t kPartsOfHead = 32;

struct PartId {
  std::string name() const;

  Epoch epoch;
  int64_t number = 0;

  friend auto operator<=>(const PartId&, const PartId&) = default;
};

// These are stored.
enum class PartKind : char {
  kHead = 'H',     // The start of a log: its header, its head, and perhaps an entry.
  kEntries = 'E',  // What follows.
  kSeal = 'S',     // Nothing. A successor has put it where that epoch's next part would go.
};

struct LogPart {
  PartKind kind = PartKind::kSeal;
  std::string bytes;
};

// In order.
absl::StatusOr<std::vector<PartId>> ListParts(Storage& parts);

// Fails with AlreadyExists if another has put that part.
absl::Status PutPart(Storage& parts, PartId id, const LogPart& part);

// These fail with NotFound if a part is missing, and with DataLoss if one is damaged.
absl::StatusOr<LogPart> GetPart(Storage& parts, PartId id);
// Reads back from `last` to a head.
absl::StatusOr<JobProgress> ReadParts(Storage& parts, PartId last);

}  // namespace weir::driver

#endif  // WEIR_DRIVER_CHECKPOINT_LOG_PARTS_H_
