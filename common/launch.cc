#include "common/launch.h"

#include <algorithm>

namespace weir {

proto::Ranges PackRanges(std::span<const OffsetRange> ranges) {
  proto::Ranges packed;
  proto::Ranges::Topic* topic = nullptr;
  for (const OffsetRange& range : ranges) {
    if (topic == nullptr || topic->name() != range.source.topic) {
      topic = packed.add_topics();
      topic->set_name(range.source.topic);
    }
    topic->add_partitions(range.source.partition.value());
    topic->add_from(range.from.value());
    topic->add_until(range.until.value());
  }
  return packed;
}

std::vector<OffsetRange> UnpackRanges(const proto::Ranges& packed) {
  std::vector<OffsetRange> ranges;
  for (const proto::Ranges::Topic& topic : packed.topics()) {
    for (int i = 0; i < topic.partitions_size(); ++i) {
      ranges.push_back({{topic.name(), PartitionId(topic.partitions(i))},
                        Offset(topic.from(i)),
                        Offset(topic.until(i))});
    }
  }
  return ranges;
}

void ShuffleMap::Add(int64_t attempt, std::string_view address,
                     const proto::TaskResult::Shuffle& written) {
  uint32_t holder = 0;
  if (written.buckets().empty()) {
    const auto next = static_cast<uint32_t>(holders_.size() + 1);
    holder = holders_.try_emplace(address, next).first->second;
    if (holder == next) addresses_.append(address).push_back('\n');
  }
  writers_.push_back({attempt, holder, &written});
}

proto::Buckets ShuffleMap::Pack(uint32_t partition) const {
  proto::Buckets packed;
  packed.set_addresses(addresses_);
  const auto index = static_cast<int>(partition);
  for (const Writer& writer : writers_) {
    const uint64_t size = writer.written->bucket_sizes(index);
    if (size == 0) continue;
    packed.add_sizes(size);
    packed.add_attempts(writer.attempt);
    packed.add_holders(writer.holder);
    if (writer.holder == 0) packed.mutable_carried()->append(writer.written->buckets(index));
  }
  return packed;
}

std::vector<BucketLocation> UnpackBuckets(const proto::Task& task, uint32_t shuffle) {
  const proto::Buckets& packed = task.buckets();
  std::vector<std::string_view> addresses(1);
  for (std::string_view lines = packed.addresses(); !lines.empty();) {
    addresses.push_back(lines.substr(0, lines.find('\n')));
    lines.remove_prefix(std::min(addresses.back().size() + 1, lines.size()));
  }
  std::string_view carried = packed.carried();
  std::vector<BucketLocation> buckets(static_cast<size_t>(packed.sizes_size()));
  for (int i = 0; BucketLocation & bucket : buckets) {
    bucket.id.set_attempt(packed.attempts(i));
    bucket.id.set_shuffle(shuffle);
    bucket.id.set_partition(task.index());
    bucket.address = addresses.at(packed.holders(i));
    bucket.size = packed.sizes(i);
    if (packed.holders(i) == 0) bucket.data = carried.substr(0, bucket.size);
    carried.remove_prefix(bucket.data.size());
    ++i;
  }
  return buckets;
}

}  // namespace weir
