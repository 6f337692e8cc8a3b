#include "driver/input/start_positions.h"

#include <set>
#include <string>

#include "common/status.h"

namespace weir::driver {

absl::StatusOr<Offsets> OffsetsAt(kafka::Cluster& cluster, const kafka::Metadata& metadata,
                                  const std::vector<TopicPartition>& partitions, absl::Time time) {
  // The ends come first, so that a record written between the two questions is not skipped.
  kafka::OffsetAnswers answers =
      cluster.ListOffsets(metadata, partitions, time == kEarliest ? kEarliest : kLatest);
  WEIR_RETURN_IF_ERROR(answers.status);
  if (time == kEarliest || time == kLatest) return answers.offsets;
  const kafka::OffsetAnswers timed = cluster.ListOffsets(metadata, partitions, time);
  WEIR_RETURN_IF_ERROR(timed.status);
  for (const auto& [source, offset] : timed.offsets) {
    if (offset >= Offset(0)) answers.offsets[source] = offset;
  }
  return answers.offsets;
}

absl::StatusOr<Offsets> FindStartPositions(const KafkaOptions& options, const Offsets& checkpoint,
                                           OffsetStore* group, kafka::Cluster& cluster,
                                           const kafka::Metadata& metadata) {
  std::vector<TopicPartition> open = kafka::PartitionsOf(metadata);
  Offsets positions;
  std::set<std::string> read_before;
  const auto take = [&](const Offsets& offsets, bool from_earlier_run) {
    std::erase_if(open, [&](const TopicPartition& source) {
      const auto found = offsets.find(source);
      if (found == offsets.end()) return false;
      if (from_earlier_run) read_before.insert(source.topic);
      return positions.insert(*found).second;
    });
  };
  const auto load = [&](OffsetStore* store) -> absl::Status {
    if (store == nullptr || open.empty()) return absl::OkStatus();
    WEIR_ASSIGN_OR_RETURN(const Offsets stored, CatchExceptions([&] { return store->Load(open); }));
    take(stored, true);
    return absl::OkStatus();
  };
  for (const auto& [source, offset] : options.start_offsets) {
    if (kafka::FindPartition(metadata, source) == nullptr) {
      return Error(Code::kInvalidArgument,
                   "the start offsets name {}, which input '{}' does not have", source,
                   options.name);
    }
  }
  take(checkpoint, true);
  WEIR_RETURN_IF_ERROR(Annotate(load(options.offset_store.get()), "cannot load offsets"));
  take(options.start_offsets, false);
  WEIR_RETURN_IF_ERROR(load(group));

  // Each run stores a position for every partition. One that has none, beside others that do,
  // appeared while the job was down, and none of it may be skipped.
  const bool pattern_ran =
      !options.topic_pattern.empty() && (!checkpoint.empty() || !read_before.empty());
  std::vector<TopicPartition> appeared;
  for (const TopicPartition& source : open) {
    if (pattern_ran || read_before.contains(source.topic)) appeared.push_back(source);
  }
  WEIR_ASSIGN_OR_RETURN(const Offsets earliest, OffsetsAt(cluster, metadata, appeared, kEarliest));
  take(earliest, false);
  WEIR_ASSIGN_OR_RETURN(const Offsets rest,
                        OffsetsAt(cluster, metadata, open, options.start.value_or(kEarliest)));
  take(rest, false);
  if (!open.empty()) return Error(Code::kUnavailable, "Kafka gave no offset for {}", open.front());
  return positions;
}

}  // namespace weir::driver
