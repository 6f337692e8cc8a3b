#ifndef WEIR_KAFKA_OPTIONS_H_
#define WEIR_KAFKA_OPTIONS_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "weir/ids.h"
#include "weir/offset_store.h"

namespace weir {

inline constexpr absl::Time kEarliest = absl::InfinitePast();
inline constexpr absl::Time kLatest = absl::InfiniteFuture();

enum class Mode : uint8_t { kDirect, kReceiver };

// One Kafka input of a job. A field that is left empty takes the flag of the same name.
struct KafkaOptions {
  // What the checkpoint knows this input by. Each input of a job needs its own.
  std::string name = "kafka";

  std::string brokers{};
  std::vector<std::string> topics{};
  // Instead of `topics`: an ECMAScript regular expression that a topic's whole name must match.
  std::string topic_pattern{};

  // The consumer group that finished batches are committed to. With none, nothing is committed.
  std::string group{};

  // A partition starts at the first of these that knows it: the checkpoint, `offset_store`,
  // `start_offsets`, the group's commit, `start`.
  std::shared_ptr<OffsetStore> offset_store{};
  Offsets start_offsets{};
  // kEarliest, kLatest, or the first record stamped at or after a time.
  std::optional<absl::Time> start{};

  // A partition's cap in records a second, or nullopt for --max_rate_per_partition. Zero pauses
  // the partition. The driver's thread calls it for each partition as it plans each batch.
  std::function<std::optional<double>(const TopicPartition&)> max_rate_per_partition{};

  // In direct mode, lets a range of more than this many records be split over several tasks, which
  // gives up the order within a partition. Zero never splits.
  int64_t split_records = 0;

  std::optional<Mode> mode{};
  // In receiver mode, how many receivers there are, and how many consumer threads each has for a
  // topic. The topics that are not named share one thread.
  std::optional<int> receivers{};
  std::map<std::string, int> receiver_threads{};
};

}  // namespace weir

#endif  // WEIR_KAFKA_OPTIONS_H_
