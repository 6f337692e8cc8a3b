// The two parts of a Launch that grow with the whole job, and not with one executor's share of it.
// The driver packs them as columns of numbers, which are cheap to copy and to send.

#ifndef WEIR_COMMON_LAUNCH_H_
#define WEIR_COMMON_LAUNCH_H_

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "proto/messages.pb.h"
#include "weir/ids.h"

namespace weir {

proto::Ranges PackRanges(std::span<const OffsetRange> ranges);
std::vector<OffsetRange> UnpackRanges(const proto::Ranges& packed);

// Where the tasks that wrote one shuffle have left their buckets.
class ShuffleMap {
 public:
  // Buckets are listed in the order of these calls. `address` and `written` must outlive the map.
  void Add(int64_t attempt, std::string_view address, const proto::TaskResult::Shuffle& written);

  proto::Buckets Pack(uint32_t partition) const;

 private:
  struct Writer {
    int64_t attempt;
    uint32_t holder;  // As in proto::Buckets.
    const proto::TaskResult::Shuffle* written;
  };

  std::vector<Writer> writers_;
  std::unordered_map<std::string_view, uint32_t> holders_;
  std::string addresses_;
};

struct BucketLocation {
  proto::BucketId id;
  std::string_view address;  // Of the executor that has it. Empty if it is in `data`.
  uint64_t size = 0;
  std::string_view data;
};

// The buckets of a task that reads that shuffle. Their views point into `task`.
std::vector<BucketLocation> UnpackBuckets(const proto::Task& task, uint32_t shuffle);

}  // namespace weir

#endif  // WEIR_COMMON_LAUNCH_H_
