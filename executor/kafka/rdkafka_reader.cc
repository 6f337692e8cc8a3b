// The reader that goes through librdkafka, for the logins that the native one lacks.
//
// It uses the simple consumer, which gives each partition a queue and a limit of its own. One
// client can read a partition at only one place, so the parts of a split range get more clients.

#include <algorithm>
#include <array>
#include <cerrno>
#include <deque>
#include <list>
#include <set>
#include <utility>

#include "common/kafka/rdkafka.h"
#include "common/mutex.h"
#include "executor/kafka/range_reader.h"
#include "weir/internal/bytes.h"

namespace weir::executor {
namespace {

constexpr size_t kQueueBytes = 2 << 20;
constexpr size_t kRecordsAtOnce = 512;
constexpr int64_t kCaughtUpRecords = 1000;

struct Consumer {
  kafka::Client client;
  std::set<TopicPartition> reading;
};

// A partition that a consumer is fetching. Made and destroyed under the reader's mutex.
class Feed {
 public:
  Feed(Consumer& consumer, TopicPartition source, Offset from)
      : consumer_(consumer),
        source_(std::move(source)),
        topic_(rd_kafka_topic_new(consumer.client.get(), source_.topic.c_str(), nullptr)),
        position_(from) {
    consumer_.reading.insert(source_);
    rd_kafka_consume_start(topic_.get(), source_.partition.value(), from.value());
  }
  Feed(const Feed&) = delete;
  Feed& operator=(const Feed&) = delete;
  ~Feed() {
    messages_.clear();
    rd_kafka_consume_stop(topic_.get(), source_.partition.value());
    consumer_.reading.erase(source_);
  }

  const TopicPartition& source() const { return source_; }
  Offset position() const { return position_; }
  const absl::Status& trouble() const { return trouble_; }

  bool Lags() const {
    int64_t start = 0;
    int64_t end = 0;
    rd_kafka_get_watermark_offsets(consumer_.client.get(), source_.topic.c_str(),
                                   source_.partition.value(), &start, &end);
    return end - position_.value() > kCaughtUpRecords;
  }

  absl::StatusOr<std::span<const Record>> Next(Offset until) {
    messages_.erase(messages_.begin(), messages_.begin() + static_cast<ptrdiff_t>(used_));
    records_.clear();
    headers_.clear();
    if (messages_.empty()) Poll();
    for (used_ = 0; used_ < messages_.size() && position_ < until; ++used_) {
      const rd_kafka_message_t& message = *messages_[used_];
      const Offset offset(message.offset);
      if (message.err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
        // The only sign of a range that ends in markers or aborted records.
        position_ = std::max(position_, offset);
      } else if (message.err != 0) {
        WEIR_RETURN_IF_ERROR(Judge(message));
      } else if (offset >= until) {
        position_ = offset;
        break;
      } else if (offset >= position_) {
        WEIR_RETURN_IF_ERROR(Append(message));
        position_ = offset + 1;
      }
    }
    return records_;
  }

 private:
  void Poll() {
    const int32_t partition = source_.partition.value();
    std::array<rd_kafka_message_t*, kRecordsAtOnce> batch{};
    const ssize_t count =
        rd_kafka_consume_batch(topic_.get(), partition, 0, batch.data(), batch.size());
    for (ssize_t i = 0; i < count; ++i) messages_.emplace_back(batch[static_cast<size_t>(i)]);
    if (count > 0) return;
    kafka::Message message(rd_kafka_consume(topic_.get(), partition, 2));
    if (message == nullptr) {
      // Before librdkafka 2.2, a fetcher that found the queue full sleeps for a second, unless
      // some request is made of its broker.
      LogStart(absl::Milliseconds(20)).IgnoreError();
      message.reset(rd_kafka_consume(topic_.get(), partition, 50));
    }
    if (message != nullptr) messages_.push_back(std::move(message));
  }

  absl::StatusOr<Offset> LogStart(absl::Duration timeout) {
    const kafka::PartitionList list =
        kafka::ToPartitionList({{source_, Offset(RD_KAFKA_OFFSET_BEGINNING)}});
    WEIR_RETURN_IF_ERROR(kafka::KafkaError(
        rd_kafka_offsets_for_times(consumer_.client.get(), list.get(),
                                   static_cast<int>(absl::ToInt64Milliseconds(timeout))),
        ToText(source_)));
    return Offset(list->elems[0].offset);
  }

  // Returns the error if it is final. librdkafka recovers from the others by itself.
  absl::Status Judge(const rd_kafka_message_t& message) {
    if (message.err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET) {
      WEIR_ASSIGN_OR_RETURN(const Offset start, LogStart(absl::Seconds(3)));
      return OutOfRangeError(source_, position_, start);
    }
    trouble_ = kafka::KafkaError(message.err,
                                 fmt::format("{}: {}", source_, rd_kafka_message_errstr(&message)));
    return absl::IsUnavailable(trouble_) ? absl::OkStatus() : trouble_;
  }

  absl::Status Append(const rd_kafka_message_t& message) {
    std::string_view encoded;
    rd_kafka_headers_t* headers = nullptr;
    const rd_kafka_resp_err_t error = rd_kafka_message_headers(&message, &headers);
    if (error == 0) {
      std::string& bytes = headers_.emplace_back();
      const char* name = nullptr;
      const void* value = nullptr;
      size_t size = 0;
      for (size_t i = 0; rd_kafka_header_get_all(headers, i, &name, &value, &size) == 0; ++i) {
        internal::AppendNullable(name, bytes);
        internal::AppendNullable(value == nullptr ? std::nullopt : std::optional(View(value, size)),
                                 bytes);
      }
      encoded = bytes;
    } else if (error != RD_KAFKA_RESP_ERR__NOENT) {
      return kafka::KafkaError(error, fmt::format("{} offset {}", source_, message.offset));
    }
    records_.emplace_back(internal::RecordData{
        source_.topic, source_.partition, Offset(message.offset),
        rd_kafka_message_timestamp(&message, nullptr), View(message.key, message.key_len),
        View(message.payload, message.len), encoded});
    return absl::OkStatus();
  }

  static std::string_view View(const void* data, size_t size) {
    return {static_cast<const char*>(data), size};
  }

  Consumer& consumer_;
  const TopicPartition source_;
  const kafka::TopicHandle topic_;
  Offset position_;
  absl::Status trouble_;
  std::vector<kafka::Message> messages_;
  size_t used_ = 0;
  std::vector<Record> records_;
  std::deque<std::string> headers_;
};

class RdkafkaReader final : public RangeReader {
 public:
  explicit RdkafkaReader(ReaderOptions options) : options_(std::move(options)) {}

  std::vector<std::unique_ptr<RangeCursor>> Open(std::span<const ReadRequest> requests) override {
    std::vector<std::unique_ptr<RangeCursor>> cursors;
    for (const ReadRequest& request : requests) {
      cursors.push_back(std::make_unique<Cursor>(*this, request));
    }
    return cursors;
  }

 private:
  // Takes its feed only when its task runs, which keeps the clients as few as the slots.
  class Cursor final : public RangeCursor {
   public:
    Cursor(RdkafkaReader& reader, ReadRequest request)
        : reader_(reader), request_(std::move(request)) {}
    ~Cursor() override {
      if (feed_ == nullptr) return;
      const bool keep = request_.read_ahead && position() >= request_.range.until;
      reader_.Park(std::move(feed_), request_.range.until, keep);
    }

    Offset position() const override { return feed_ ? feed_->position() : request_.range.from; }

    absl::StatusOr<std::span<const Record>> Next() override {
      if (feed_ == nullptr) {
        WEIR_ASSIGN_OR_RETURN(feed_, reader_.Claim(request_.range));
      }
      if (position() >= request_.range.until) return std::span<const Record>();
      return feed_->Next(request_.range.until);
    }

    absl::Status Trouble() const override { return feed_ ? feed_->trouble() : absl::OkStatus(); }

   private:
    RdkafkaReader& reader_;
    const ReadRequest request_;
    std::unique_ptr<Feed> feed_;
  };

  struct Parked {
    std::unique_ptr<Feed> feed;
    Offset until;
    absl::Time since;
    bool lags;
  };

  absl::StatusOr<std::unique_ptr<Feed>> Claim(const OffsetRange& range) {
    const MutexLock lock(mutex_);
    std::unique_ptr<Feed> found;
    const absl::Time stale = Now() - options_.keep_for;
    for (auto it = parked_.begin(); it != parked_.end();) {
      const bool same = it->feed->source() == range.source;
      if (same && it->until == range.from) found = std::move(it->feed);
      it = same || it->since < stale ? parked_.erase(it) : std::next(it);
    }
    if (found != nullptr) return found;

    auto consumer = std::ranges::find_if(
        consumers_, [&](const Consumer& other) { return !other.reading.contains(range.source); });
    if (consumer == consumers_.end()) {
      WEIR_ASSIGN_OR_RETURN(kafka::Client client, MakeConsumer());
      consumer = consumers_.insert(consumer, {std::move(client), {}});
    }
    return std::make_unique<Feed>(*consumer, range.source, range.from);
  }

  void Park(std::unique_ptr<Feed> feed, Offset until, bool keep) {
    const MutexLock lock(mutex_);
    // A feed that is caught up holds next to nothing, and one that lags may fill its queue.
    const bool lags = feed->Lags();
    const auto lagging = static_cast<size_t>(std::ranges::count(parked_, true, &Parked::lags));
    if (keep && (!lags || lagging < options_.budget / kQueueBytes)) {
      parked_.push_back({std::move(feed), until, Now(), lags});
    } else {
      feed.reset();
    }
  }

  absl::StatusOr<kafka::Client> MakeConsumer() const {
    return kafka::MakeClient(
        options_.client,
        {.defaults = {{"fetch.wait.max.ms", "10"},
                      {"fetch.error.backoff.ms", "50"},
                      {"fetch.max.bytes", std::to_string(4 * kQueueBytes)},
                      {"queued.min.messages", "20000"},
                      {"queued.max.messages.kbytes", std::to_string(kQueueBytes >> 10)}},
         .required = {{"enable.auto.commit", "false"},
                      {"enable.auto.offset.store", "false"},
                      {"enable.partition.eof", "true"},
                      {"auto.offset.reset", "error"},
                      {"check.crcs", "true"}}});
  }

  const ReaderOptions options_;
  Mutex mutex_;
  std::list<Consumer> consumers_ ABSL_GUARDED_BY(mutex_);
  std::list<Parked> parked_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

absl::StatusOr<std::unique_ptr<RangeReader>> MakeRdkafkaReader(const ReaderOptions& options) {
  return std::make_unique<RdkafkaReader>(options);
}

}  // namespace weir::executor
