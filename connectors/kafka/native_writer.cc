#include "connectors/kafka/native_writer.h"

#include <cstdint>
#include <string>
#include <utility>
#include "common/status.h"
#include "connectors/kafka/kafka_marker.h"
#include "kafka/producer/partitioner.h"
#include "kafka/producer/producer.h"
#include "weir/internal/bytes.h"

namespace weir {
namespace {

// An empty view may have a null pointer, and must not become a null.
std::string_view NullIfAbsent(const std::optional<std::string_view>& bytes) {
  if (!bytes) return {};
  return bytes->empty() ? "" : *bytes;
}

class NativeWriter final : public SinkWriter<KafkaRow>, public SigningWriter, public BulkWriter {
 public:
  NativeWriter(std::unique_ptr<kafka::Producer> producer, KafkaSinkOptions options,
               const Lane& lane, KafkaMarker found, TopicRouter router)
      : producer_(std::move(producer)),
        options_(std::move(options)),
        transactional_(lane.output.resumable),
        lane_(lane.index),
        token_(lane.token),
        found_(found),
        router_(std::move(router)) {}

  std::optional<StoredBatch> stored_batch() const override { return found_.stored_batch(); }
  std::optional<FencingToken> signer() const override { return found_.signer; }

  absl::Status Sign() override {
    WEIR_RETURN_IF_ERROR(producer_->Begin());
    return CommitMarker(found_.batch);
  }

  absl::Status Begin(const Batch& batch) override {
    turn_ = static_cast<uint32_t>(batch.id.value() + lane_);
    rows_ = 0;
    WEIR_RETURN_IF_ERROR(router_.BeginBatch());
    return producer_->Begin();
  }

  void OnRefusal(Refuse refuse) override { producer_->set_on_refused(std::move(refuse)); }

  absl::Status Write(const KafkaRow& row) override {
    if (!failure_.ok()) [[unlikely]]
      return failure_;
    const int64_t number = rows_++;
    kafka::TopicIndex topic;
    if (row.topic) {
      const auto add = [this](const std::string& name) { return producer_->AddTopic(name); };
      WEIR_ASSIGN_OR_RETURN(topic, router_.Find(*row.topic, add));
    }
    kafka::OutgoingRecord record{
        .key = NullIfAbsent(row.key),
        .value = NullIfAbsent(row.value),
        .timestamp_ms = row.timestamp_ms ? *row.timestamp_ms : producer_->ReadClock()};
    if (!row.headers.empty()) {
      record.headers = EncodeHeaders(row.headers);
      record.header_count = static_cast<int32_t>(row.headers.size());
    }
    if (record.size() > producer_->options().record_bytes) [[unlikely]]
      return TooLarge(topic, record);
    return producer_->Send(topic, PartitionOf(topic, row), record, number);
  }

  bool SettleRows() override {
    failure_ = SendRows();
    return failure_.ok();
  }

  absl::Status SendRows() override { return failure_.ok() ? producer_->Flush() : failure_; }

  // After any error the outcome may be unknown, and Weir opens the lane anew to find out.
  absl::Status Commit(const Batch& batch) override {
    producer_->set_on_refused(nullptr);
    return transactional_ ? CommitMarker({batch.id, batch.time}) : producer_->Flush();
  }

 private:
  PartitionId PartitionOf(kafka::TopicIndex topic, const KafkaRow& row) const {
    // As in librdkafka, -1 leaves the choice open.
    if (row.partition && *row.partition != PartitionId(-1)) return *row.partition;
    if (row.origin && options_.keep_partitions) return *row.origin;
    const uint32_t partitions = producer_->partitions(topic);
    if (row.key) return kafka::PartitionForKey(*row.key, partitions);
    const uint32_t place = row.origin ? static_cast<uint32_t>(row.origin->value()) : turn_;
    return PartitionId(static_cast<int32_t>(place < partitions ? place : place % partitions));
  }

  std::string_view EncodeHeaders(const std::vector<Header>& headers) {
    headers_.clear();
    for (const Header& header : headers) {
      internal::AppendNullable(header.name, headers_);
      internal::AppendNullable(header.value, headers_);
    }
    return headers_;
  }

  absl::Status TooLarge(kafka::TopicIndex topic, const kafka::OutgoingRecord& record) const {
    return Error(Code::kOutOfRange,
                 "a record is too large for topic {}: it has {} bytes; raise message.max.bytes in "
                 "--kafka_config, and the topic's max.message.bytes",
                 producer_->name(topic), record.size());
  }

  absl::Status CommitMarker(const StoredBatch& batch) {
    return producer_->Commit({Offset(batch.id.value()), KafkaMarker{batch, token_}.Metadata()});
  }

  const std::unique_ptr<kafka::Producer> producer_;
  const KafkaSinkOptions options_;
  const bool transactional_;
  const int lane_;
  const FencingToken token_;
  const KafkaMarker found_;
  TopicRouter router_;
  uint32_t turn_ = 0;  // Picks the partition for this batch's rows that have no key or origin.
  int64_t rows_ = 0;
  std::string headers_;
  absl::Status failure_;  // Of SettleRows().
};

}  // namespace

absl::StatusOr<std::unique_ptr<SinkWriter<KafkaRow>>> OpenNativeWriter(
    const KafkaSinkOptions& options, const kafka::ClientConfig& config, const Lane& lane,
    TopicRouter router) {
  const std::string id = lane.output.resumable ? KafkaMarker::IdOf(lane) : "";
  WEIR_ASSIGN_OR_RETURN(auto producer, kafka::Producer::Open(config, options.topic, id));
  std::optional<kafka::GroupCommit> commit;
  if (lane.output.resumable) {
    WEIR_ASSIGN_OR_RETURN(commit, producer->ReadCommit());
  }
  KafkaMarker found;
  if (commit) {
    WEIR_ASSIGN_OR_RETURN(found, KafkaMarker::Read(id, commit->offset.value(), commit->metadata));
  }
  return std::make_unique<NativeWriter>(std::move(producer), options, lane, found,
                                        std::move(router));
}

}  // namespace weir
