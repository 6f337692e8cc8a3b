// Conversions between stored plans and the types that jobs see.

#ifndef WEIR_COMMON_PLAN_H_
#define WEIR_COMMON_PLAN_H_

#include <algorithm>
#include <compare>
#include <map>
#include <string>

#include "proto/checkpoint.pb.h"
#include "weir/batch.h"
#include "weir/ids.h"

namespace weir {

// One partition of one of the job's inputs.
struct SourceId {
  std::string input;
  TopicPartition partition;

  friend auto operator<=>(const SourceId&, const SourceId&) = default;
};

inline SourceId IdOf(const proto::Source& source) {
  return {source.input(), {source.topic(), PartitionId(source.partition())}};
}

inline bool IsFromKafka(const proto::Source& source) { return !source.topic().empty(); }

// With no topic id or leader epoch.
inline proto::Source SourceOf(const SourceId& id) {
  proto::Source source;
  source.set_input(id.input);
  source.set_topic(id.partition.topic);
  source.set_partition(id.partition.partition.value());
  source.set_leader_epoch(-1);
  return source;
}

inline OffsetRange RangeOf(const proto::Slice& slice) {
  return {IdOf(slice.source()).partition, Offset(slice.from()), Offset(slice.until())};
}

// Where the batch leaves the windows' clock, which moves on even if the driver's is set back.
inline int64_t ClockAfter(const proto::BatchPlan& plan) {
  return std::max(plan.time_ms(), plan.since_ms() + 1);
}

// A partition's parts, or blocks, are joined into one range.
inline Batch BatchOf(const proto::BatchPlan& plan) {
  Batch batch{BatchId(plan.batch()), absl::FromUnixMillis(plan.time_ms()), {}};
  std::map<SourceId, OffsetRange> ranges;
  for (const proto::Slice& slice : plan.slices()) {
    if (!IsFromKafka(slice.source())) continue;
    ranges.try_emplace(IdOf(slice.source()), RangeOf(slice)).first->second.until =
        Offset(slice.until());
  }
  for (const auto& [source, range] : ranges) batch.ranges.push_back(range);
  return batch;
}

}  // namespace weir

#endif  // WEIR_COMMON_PLAN_H_
