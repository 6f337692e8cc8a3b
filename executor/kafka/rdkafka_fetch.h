// What the range reader and the receiver both need to fetch through librdkafka.

#ifndef WEIR_EXECUTOR_KAFKA_RDKAFKA_FETCH_H_
#define WEIR_EXECUTOR_KAFKA_RDKAFKA_FETCH_H_

#include <cstddef>
#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "common/kafka/rdkafka.h"
#include "weir/record.h"

namespace weir::executor {

// The limits of each partition's queue.
inline constexpr size_t kRdkafkaQueueBytes = 2 << 20;
inline constexpr size_t kRdkafkaQueueRecords = 20'000;

// For a consumer that never commits and never moves its position by itself.
kafka::ClientOptions FetcherOptions();

// The result points into `source`, `message` and `headers`, which it overwrites.
absl::StatusOr<internal::RecordData> ToRecord(const TopicPartition& source,
                                              const rd_kafka_message_t& message,
                                              std::string& headers);

// The error that a message carries, for a fetch that had reached `position`.
absl::Status FetchError(rd_kafka_t* client, const TopicPartition& source, Offset position,
                        const rd_kafka_message_t& message);

// Whether that error ends the fetch. librdkafka recovers from the others by itself.
inline bool IsFinal(const rd_kafka_message_t& message, const absl::Status& error) {
  return message.err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET || !absl::IsUnavailable(error);
}

// How far `position` is behind the end that the last fetch saw.
int64_t Lag(rd_kafka_t* client, const TopicPartition& source, Offset position);

// Before librdkafka 2.2, a fetcher that found the queue full sleeps for a second, unless some
// request is made of its broker. This makes one, and waits 20 ms at most.
void WakeFetcher(rd_kafka_t* client, const TopicPartition& source);

}  // namespace weir::executor

#endif  // WEIR_EXECUTOR_KAFKA_RDKAFKA_FETCH_H_
