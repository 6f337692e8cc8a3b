// Names for the numbers that Weir passes around. All are plain values.

#ifndef WEIR_IDS_H_
#define WEIR_IDS_H_

#include <compare>
#include <cstdint>
#include <map>
#include <string>

namespace weir {

// An integer that does not mix with integers of another meaning.
template <typename Tag, typename Int>
class StrongInt {
 public:
  constexpr StrongInt() = default;
  constexpr explicit StrongInt(Int value) : value_(value) {}

  constexpr Int value() const { return value_; }

  friend constexpr auto operator<=>(StrongInt, StrongInt) = default;
  friend constexpr StrongInt operator+(StrongInt a, Int n) { return StrongInt(a.value_ + n); }
  friend constexpr Int operator-(StrongInt a, StrongInt b) { return a.value_ - b.value_; }

 private:
  Int value_ = 0;
};

using Offset = StrongInt<struct OffsetTag, int64_t>;
using PartitionId = StrongInt<struct PartitionTag, int32_t>;

// Batches count from 1. With a checkpoint the count goes on across restarts, and a batch that is
// run again keeps its id.
using BatchId = StrongInt<struct BatchTag, int64_t>;

// Rises each time a driver takes charge of a job.
using Epoch = StrongInt<struct EpochTag, int64_t>;

struct TopicPartition {
  std::string topic;
  PartitionId partition;

  friend auto operator<=>(const TopicPartition&, const TopicPartition&) = default;
};

// One offset for each of some partitions. As a position, it is the next offset to read.
using Offsets = std::map<TopicPartition, Offset>;

// The offsets [from, until) of one partition. Compaction and transactions leave gaps, so a range
// may hold fewer than `until - from` records.
struct OffsetRange {
  TopicPartition source;
  Offset from;
  Offset until;

  friend bool operator==(const OffsetRange&, const OffsetRange&) = default;
};

}  // namespace weir

#endif  // WEIR_IDS_H_
