#ifndef WEIR_KAFKA_PRODUCER_PARTITION_QUEUE_H_
#define WEIR_KAFKA_PRODUCER_PARTITION_QUEUE_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>
#include "absl/status/status.h"
#include "kafka/producer/options.h"
#include "kafka/protocol/produce.h"
#include "kafka/protocol/record_batch.h"

namespace weir::kafka {

// Takes the number that a record was given, its value, and why the broker refused it. Unless it
// returns an error, the record is left out and the others go on.
using OnRefused =
    std::function<absl::Status(int64_t number, std::string_view value, std::string_view why)>;

// What the queues of one producer share.
struct QueueContext {
  ProducerOptions options;  // Its batch_bytes falls if the topic turns out to take less.
  BufferPool& pool;
  size_t bytes_held = 0;
  OnRefused on_refused{};
  // The least and the greatest of the timestamps that this round of writes has taken from the
  // clock.
  int64_t min_clock_ms = INT64_MAX;
  int64_t max_clock_ms = INT64_MIN;
};

// One partition's records, from being added until a broker has confirmed them. It decides what is
// sent when, so that none is lost, repeated or reordered, and touches no socket. For one thread.
//
// Each batch carries the sequence number of its first record, and a broker stores only the one that
// it expects next. So if batches at 0, 100 and 200 are in flight and the first fails, the others
// fail too, and all three are sent again. If only an answer was lost, the broker sees the repeat.
class PartitionQueue {
 public:
  // `context` must outlive it.
  explicit PartitionQueue(QueueContext& context) : context_(&context) {}

  // Returns whether it had to start or enlarge a batch, so that there may be more to send or hold.
  bool Add(const OutgoingRecord& record, int64_t number) {
    const bool fits = open_ && open_->records.HasRoomFor(record) && !WouldOverflow(*open_, record);
    if (!fits) [[unlikely]]
      MakeRoomFor(record);
    open_->records.Append(record);
    open_->numbers.push_back(number);
    return !fits;
  }

  // Lets the records so far be sent, though their batch is not full.
  void Seal();

  bool empty() const { return !open_ && sealed_.empty(); }
  bool has_in_flight() const { return answered_ < sent_; }

  // A broker that does not know a producer takes any sequence number from it. So after a pause or
  // a failure, the first batch goes alone.
  bool CanSend() const {
    return sent_ < sealed_.size() && answered_ == 0 && (sent_ == 0 || known_);
  }
  // The next batch, which is valid until its answer has been given to OnAnswer().
  std::string_view Send(ProducerIdentity producer, bool transactional);

  // For the oldest batch in flight. If it has been lost, say REQUEST_TIMED_OUT. An error ends the
  // producer. It is FailedPrecondition if `on_refused` is not set and a record is refused, and
  // Unavailable if a timestamp from the clock is, since that is no fault of the record's.
  absl::Status OnAnswer(const WriteResult& result, std::string_view topic);

  // Call when it is empty. A new epoch starts the sequence again.
  void Pause() { known_ = false; }
  void RestartSequence() { sequence_ = 0; }

 private:
  struct Batch {
    RecordBatch records;
    std::vector<int64_t> numbers{};
    size_t plain_bytes = 0;
    bool doubtful = false;  // A broker may have stored it, or may yet.
  };

  bool WouldOverflow(const Batch& batch, const OutgoingRecord& record) const {
    return batch.records.bytes().size() + record.size() + RecordBatch::kRecordOverhead >
               context_->options.batch_bytes ||
           batch.records.count() >= context_->options.batch_records;
  }
  void MakeRoomFor(const OutgoingRecord& record);
  void Close(Batch& batch) const;
  Batch TakeFirst();
  absl::Status Rebuild(const WriteResult& refusal, std::string_view topic);

  QueueContext* context_;
  std::optional<Batch> open_;
  std::deque<Batch> sealed_;
  size_t expected_bytes_ = 0;  // Of the next batch.
  int32_t sequence_ = 0;       // Of the first sealed batch.
  size_t sent_ = 0;            // How many of those have been sent,
  size_t answered_ = 0;        // and how many of these have failed.
  WriteResult failure_;        // Of the first.
  bool known_ = false;
};

}  // namespace weir::kafka

#endif  // WEIR_KAFKA_PRODUCER_PARTITION_QUEUE_H_
