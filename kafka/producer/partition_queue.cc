#include "kafka/producer/partition_queue.h"

#include <algorithm>
#include <limits>
#include "absl/time/time.h"
#include "common/status.h"
#include "kafka/protocol/errors.h"
#include "kafka/protocol/record_decoder.h"

namespace weir::kafka {
namespace {

int32_t SequenceAfter(int32_t sequence, int32_t records) {
  return static_cast<int32_t>((int64_t{sequence} + records) & std::numeric_limits<int32_t>::max());
}

bool IsTooLarge(int code) {
  return code == error::kMessageTooLarge || code == error::kRecordListTooLarge;
}

// Whether the broker has turned a batch down for what is in it.
bool IsRefusal(int code) {
  return IsTooLarge(code) || code == error::kInvalidRecord || code == error::kInvalidTimestamp;
}

std::string WhyRefused(const WriteResult& refusal, int32_t index, std::string_view topic) {
  if (IsTooLarge(refusal.error)) {
    return fmt::format("it is too large for topic {}; raise the topic's max.message.bytes", topic);
  }
  const auto own = refusal.refused.find(index);
  const std::string& detail = own != refusal.refused.end() ? own->second : refusal.message;
  return fmt::format("{}{}{}", KafkaError(refusal.error, fmt::format("topic {}", topic)),
                     detail.empty() ? "" : ": ", detail);
}

OutgoingRecord ToOutgoing(const Record& record) {
  const internal::RecordData& data = record.internal_data();
  return {data.key, data.value, data.headers, static_cast<int32_t>(record.headers().size()),
          data.timestamp_ms};
}

}  // namespace

void PartitionQueue::MakeRoomFor(const OutgoingRecord& record) {
  if (open_ && WouldOverflow(*open_, record)) Seal();
  if (open_) {
    context_->bytes_held -= open_->records.capacity();
  } else {
    open_.emplace(Batch{RecordBatch(context_->pool, expected_bytes_)});
  }
  if (!open_->records.HasRoomFor(record)) open_->records.MakeRoomFor(record);
  context_->bytes_held += open_->records.capacity();
}

void PartitionQueue::Seal() {
  if (!open_) return;
  context_->bytes_held -= open_->records.capacity();
  expected_bytes_ = std::min(open_->records.bytes().size(), context_->options.batch_bytes);
  Close(sealed_.emplace_back(*std::exchange(open_, std::nullopt)));
}

void PartitionQueue::Close(Batch& batch) const {
  batch.plain_bytes = batch.records.bytes().size();
  batch.records.Seal(context_->options.codec, context_->options.level);
  context_->bytes_held += batch.records.capacity() + sizeof(int64_t) * batch.numbers.size();
}

PartitionQueue::Batch PartitionQueue::TakeFirst() {
  Batch batch = std::move(sealed_.front());
  sealed_.pop_front();
  context_->bytes_held -= batch.records.capacity() + sizeof(int64_t) * batch.numbers.size();
  return batch;
}

std::string_view PartitionQueue::Send(ProducerIdentity producer, bool transactional) {
  int32_t sequence = sequence_;
  for (size_t i = 0; i < sent_; ++i) sequence = SequenceAfter(sequence, sealed_[i].records.count());
  RecordBatch& records = sealed_[sent_++].records;
  records.Stamp(producer, sequence, transactional);
  return records.bytes();
}

absl::Status PartitionQueue::OnAnswer(const WriteResult& result, std::string_view topic) {
  const int code = result.error;
  if (answered_ == 0 && (code == 0 || code == error::kDuplicateSequenceNumber)) {
    sequence_ = SequenceAfter(sequence_, TakeFirst().records.count());
    --sent_;
    known_ = true;
    return absl::OkStatus();
  }
  sealed_[answered_].doubtful |= !IsRefusal(code) && code != error::kOutOfOrderSequenceNumber &&
                                 code != error::kConcurrentTransactions;
  if (answered_++ == 0) failure_ = result;
  if (has_in_flight()) return absl::OkStatus();

  sent_ = answered_ = 0;
  known_ = false;
  if (IsRefusal(failure_.error)) return Rebuild(failure_, topic);
  if (IsRetriable(failure_.error)) return absl::OkStatus();
  return KafkaError(failure_.error, fmt::format("topic {}", topic));
}

// Replaces the first batch: without the records that the broker named, or else in two halves, so
// that in the end it refuses one record alone or none.
absl::Status PartitionQueue::Rebuild(const WriteResult& refusal, std::string_view topic) {
  // Sequence numbers will now mean other records, and the broker could take one for a repeat.
  if (std::ranges::any_of(sealed_, &Batch::doubtful)) {
    return Error(Code::kUnavailable,
                 "topic {} refused a batch while the fate of another try was unknown", topic);
  }
  const Batch old = TakeFirst();
  const int32_t count = old.records.count();
  const TopicPartition source;
  RecordDecoder decoder(source, Offset(), context_->pool);
  decoder.Feed({nullptr, old.records.bytes(), {}});
  std::vector<Record> records(old.numbers.size());
  WEIR_RETURN_IF_ERROR(decoder.Decode(Offset(count), records).status());

  const bool named = refusal.refused.lower_bound(0) != refusal.refused.lower_bound(count);
  std::vector<bool> is_bad(records.size());
  std::optional<int64_t> refused_clock_ms;
  for (size_t i = 0; i < records.size(); ++i) {
    if (count > 1 && !refusal.refused.contains(static_cast<int32_t>(i))) continue;
    const int64_t time = records[i].timestamp_ms();
    is_bad[i] = refusal.error != error::kInvalidTimestamp || time < context_->min_clock_ms ||
                time > context_->max_clock_ms;
    if (!is_bad[i]) refused_clock_ms = time;
  }
  // The error may be about the others' timestamps, so the clock is blamed only once those are out.
  if (refused_clock_ms && std::ranges::count(is_bad, true) == 0) {
    return Error(Code::kUnavailable,
                 "topic {} refuses the timestamp {}, which is from this machine's clock; set that "
                 "clock or the broker's right",
                 topic,
                 absl::FormatTime(absl::FromUnixMillis(*refused_clock_ms), absl::UTCTimeZone()));
  }
  if (IsTooLarge(refusal.error) && count > 1) {
    context_->options.batch_bytes = std::min(context_->options.batch_bytes, old.plain_bytes / 2);
  }
  std::vector<Batch> parts;
  for (int32_t i = 0; i < count; ++i) {
    const OutgoingRecord record = ToOutgoing(records[static_cast<size_t>(i)]);
    const int64_t number = old.numbers[static_cast<size_t>(i)];
    if (is_bad[static_cast<size_t>(i)]) {
      const std::string why = WhyRefused(refusal, i, topic);
      if (!context_->on_refused)
        return Error(Code::kFailedPrecondition, "a record is refused: {}", why);
      WEIR_RETURN_IF_ERROR(context_->on_refused(number, record.value, why));
      continue;
    }
    if (parts.empty() || (!named && i == count / 2) || WouldOverflow(parts.back(), record)) {
      parts.push_back({RecordBatch(context_->pool, 0)});
    }
    Batch& part = parts.back();
    if (!part.records.HasRoomFor(record)) part.records.MakeRoomFor(record);
    part.records.Append(record);
    part.numbers.push_back(number);
  }
  for (; !parts.empty(); parts.pop_back()) Close(sealed_.emplace_front(std::move(parts.back())));
  return absl::OkStatus();
}

}  // namespace weir::kafka
