// Kafka's Fetch request and response, versions 12 and 13.

#ifndef WEIR_EXECUTOR_KAFKA_FETCH_H_
#define WEIR_EXECUTOR_KAFKA_FETCH_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "executor/kafka/record_decoder.h"
#include "weir/ids.h"

namespace weir::executor {

struct PartitionFetch {
  TopicPartition source;
  std::string topic_id;
  Offset offset;
  size_t max_bytes = 0;
};

struct PartitionData {
  int16_t error = 0;
  Offset end;  // Where the data that may be read ends.
  std::vector<AbortedTransaction> aborted;
  std::string_view records;  // Points into the response.
};

// The broker answers at once. It fills the response in the order of `partitions`, and exceeds the
// limits only for the first that has data. No partition may be listed twice.
std::string EncodeFetch(std::span<const PartitionFetch> partitions, int16_t version,
                        size_t max_bytes, bool read_committed);

// Returns one entry for each of `partitions`, empty for any that a throttling broker left out.
absl::StatusOr<std::vector<PartitionData>> DecodeFetch(std::string_view response,
                                                       std::span<const PartitionFetch> partitions,
                                                       int16_t version, bool read_committed);

}  // namespace weir::executor

#endif  // WEIR_EXECUTOR_KAFKA_FETCH_H_
