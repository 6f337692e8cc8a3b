// The group only decides who reads which partition. Where to read from is the driver's to say, and
// it is the driver that commits, once a batch is done. So no rebalance can skip a record.

#include "executor/receiver/kafka_receiver.h"

#include <algorithm>
#include <array>
#include <future>
#include <map>
#include <memory>
#include <thread>
#include <utility>

#include "common/hash.h"
#include "common/kafka/rdkafka.h"
#include "common/status.h"
#include "executor/blocks/block_format.h"
#include "executor/kafka/range_reader.h"
#include "executor/kafka/rdkafka_fetch.h"

namespace weir::executor {
namespace {

constexpr int64_t kRecordsInTurn = 1000;
constexpr int kIdleWaitMs = 3;
constexpr absl::Duration kNudgePeriod = absl::Milliseconds(100);

class Member {
 public:
  Member(Intake& intake, OnDataLoss on_data_loss) : intake_(intake), on_data_loss_(on_data_loss) {}

  absl::Status Run(const kafka::ClientConfig& config, kafka::ClientOptions options,
                   const std::vector<std::string>& topics) {
    options.customize = [this](rd_kafka_conf_t* conf) {
      rd_kafka_conf_set_opaque(conf, this);
      rd_kafka_conf_set_rebalance_cb(conf, OnRebalance);
    };
    WEIR_ASSIGN_OR_RETURN(client_, kafka::MakeClient(config, options));
    Offsets subscription;
    for (const std::string& topic : topics)
      subscription[{topic, PartitionId(RD_KAFKA_PARTITION_UA)}];
    absl::Status status = kafka::KafkaError(
        rd_kafka_subscribe(client_.get(), kafka::ToPartitionList(subscription).get()),
        "cannot subscribe");
    while (status.ok() && !intake_.stopping()) status = Turn();
    return status;
  }

  // Closing can hang, in an outage or after a topic was deleted, and nothing depends on it. So a
  // member that takes long is left to itself.
  static void Dispose(std::unique_ptr<Member> member) {
    member->closing_ = true;
    const auto closed = std::make_shared<Latch>();
    std::thread thread([closed, owned = std::move(member)]() mutable {
      owned->assigned_.clear();
      if (owned->client_ != nullptr) rd_kafka_consumer_close(owned->client_.get());
      owned.reset();
      closed->Set();
    });
    closed->Wait(absl::Seconds(1)) ? thread.join() : thread.detach();
  }

 private:
  // A queue for each partition lets each have its own cap, and keeps a busy one from halting all.
  struct Assigned {
    kafka::QueueHandle queue;
    RateLimiter limiter{};
    absl::Time next_nudge{};
  };

  static void OnRebalance(rd_kafka_t* client, rd_kafka_resp_err_t event,
                          rd_kafka_topic_partition_list_t* partitions, void* self) {
    auto& member = *static_cast<Member*>(self);
    member.assigned_.clear();
    if (event != RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS || member.closing_) partitions = nullptr;
    for (int i = 0; partitions != nullptr && i < partitions->cnt; ++i)
      member.Take(partitions->elems[i]);
    member.failure_.Update(kafka::KafkaError(rd_kafka_assign(client, partitions), "cannot assign"));
  }

  void Take(rd_kafka_topic_partition_t& entry) {
    const TopicPartition source{entry.topic, PartitionId(entry.partition)};
    kafka::QueueHandle queue(
        rd_kafka_queue_get_partition(client_.get(), entry.topic, entry.partition));
    if (queue == nullptr)
      return failure_.Update(Error(Code::kUnavailable, "cannot read {}", source));
    rd_kafka_queue_forward(queue.get(), nullptr);
    assigned_[source] = {std::move(queue)};
    // A partition that the driver has yet to hear of is new, and will be read from its beginning.
    const auto order = intake_.OrderFor(source);
    if (order) next_[source] = std::max(next_[source], order->next);
    entry.offset = order ? next_[source].value() : RD_KAFKA_OFFSET_BEGINNING;
  }

  // Reads some of each partition, starting after the last one that got any, and serves the group.
  absl::Status Turn() {
    bool busy = false;
    auto it = assigned_.upper_bound(last_served_);
    for (size_t left = assigned_.size(); left > 0; --left, ++it) {
      if (it == assigned_.end()) it = assigned_.begin();
      WEIR_ASSIGN_OR_RETURN(const int64_t count, Read(it->first, it->second));
      if (count > 0) last_served_ = it->first;
      busy |= count > kRecordsInTurn / 4;
    }
    const kafka::Message event(rd_kafka_consumer_poll(client_.get(), busy ? 0 : kIdleWaitMs));
    if (event == nullptr) return failure_;
    const absl::Status error = kafka::KafkaError(event->err, rd_kafka_message_errstr(event.get()));
    if (event->err == 0) return absl::InternalError("a record went past its partition's queue");
    return absl::IsUnavailable(error) && event->err != RD_KAFKA_RESP_ERR__FATAL ? failure_ : error;
  }

  absl::StatusOr<int64_t> Read(const TopicPartition& source, Assigned& partition) {
    const auto order = intake_.OrderFor(source);
    if (!order) return 0;
    const int64_t capped = partition.limiter.Take(kRecordsInTurn, order->max_rate, Now());
    const int64_t admitted = intake_.Admit(capped);
    const ssize_t count =
        admitted == 0 ? 0
                      : std::max<ssize_t>(
                            rd_kafka_consume_batch_queue(partition.queue.get(), 0, batch_.data(),
                                                         static_cast<size_t>(admitted)),
                            0);
    const std::vector<kafka::Message> messages(batch_.begin(), batch_.begin() + count);
    partition.limiter.GiveBack(capped - count);
    intake_.GiveBack(admitted - count);

    Offset& next = next_[source];
    const Offset from = next = std::max(next, order->next);
    records_.clear();
    for (const kafka::Message& message : messages) {
      const Offset offset(message->offset);
      if (message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) {
        next = std::max(next, offset);  // Covers markers and aborted records at the end.
      } else if (message->err != 0) {
        absl::Status error = FetchError(client_.get(), source, next, *message);
        if (const std::optional<Offset> log_start = LogStartIn(error);
            log_start && on_data_loss_ == OnDataLoss::kSkip) {
          // The gap goes into a block like any other, and the next run starts after it.
          intake_.Append(source, from, *log_start, records_, *log_start - next);
          return Error(Code::kUnavailable,
                       "{} were deleted before the job read them, and are skipped",
                       OffsetRange{source, next, *log_start});
        }
        if (IsFinal(*message, error)) return error;
      } else if (offset >= next) {
        WEIR_ASSIGN_OR_RETURN(const internal::RecordData record,
                              ToRecord(source, *message, headers_));
        AppendToBlock(record, records_);
        next = offset + 1;
      }
    }
    if (next > from) intake_.Append(source, from, next, records_);

    if (count > 0) partition.next_nudge = absl::InfinitePast();
    if (admitted > 0 && count == 0 && Now() >= partition.next_nudge &&
        Lag(client_.get(), source, next) > 0) {
      WakeFetcher(client_.get(), source);
      partition.next_nudge = Now() + kNudgePeriod;
    }
    return count;
  }

  Intake& intake_;
  const OnDataLoss on_data_loss_;
  kafka::Client client_;
  std::map<TopicPartition, Assigned> assigned_;
  // All before this is in this run's blocks or the driver's, whoever has the partition now.
  Offsets next_;
  TopicPartition last_served_;
  absl::Status failure_;
  bool closing_ = false;  // From then on, the intake may be gone.
  std::array<rd_kafka_message_t*, kRecordsInTurn> batch_{};
  std::string records_;
  std::string headers_;
};

}  // namespace

absl::Status RunKafkaReceiver(const JobDefinition& job, const KafkaOptions& input,
                              const std::string& job_id,
                              const std::map<std::string, int32_t>& topics, Intake& intake) {
  std::map<std::string, std::vector<std::string>> subscriptions;  // By the member's name.
  std::string shape;
  int64_t partitions = 0;
  for (const auto& [topic, count] : topics) {
    shape += fmt::format("{}:{},", topic, count);
    partitions += count;
    const auto threads = input.receiver_threads.find(topic);
    if (threads == input.receiver_threads.end()) {
      subscriptions["all"].push_back(topic);
      continue;
    }
    for (int i = 0; i < threads->second; ++i) {
      subscriptions[fmt::format("{}-{}", Fingerprint(topic).substr(0, 16), i)] = {topic};
    }
  }

  kafka::ClientOptions options = FetcherOptions();
  options.defaults.insert(
      {{"session.timeout.ms", "6000"},
       {"heartbeat.interval.ms", "300"},
       {"topic.metadata.refresh.interval.ms",
        std::to_string(std::min<int64_t>(absl::ToInt64Milliseconds(job.settings.discovery_interval),
                                         3'600'000))}});
  options.defaults["fetch.wait.max.ms"] = "50";
  // The partitions' queues share --read_ahead_mb. librdkafka takes some 400 bytes for each record.
  const int64_t queue_bytes = std::clamp<int64_t>((job.settings.read_ahead_mb << 20) / partitions,
                                                  16 << 10, 2 * kRdkafkaQueueBytes);
  options.defaults["queued.max.messages.kbytes"] = std::to_string(queue_bytes >> 11);
  options.defaults["queued.min.messages"] = std::to_string(queue_bytes / 400);
  options.defaults["max.partition.fetch.bytes"] = std::to_string(queue_bytes / 4);
  options.required["partition.assignment.strategy"] = "roundrobin";
  options.required["group.id"] = fmt::format(
      "{}.{}.receivers", input.group.empty() ? "weir-" + job_id : input.group, input.name);
  std::vector<std::future<absl::Status>> members;
  for (const auto& [name, subscription] : subscriptions) {
    // With a stable id, a replacement need not wait for the group to give up on the one before.
    // It also gets that one's partitions with no rebalance, so the id changes when they should.
    options.required["group.instance.id"] =
        fmt::format("weir-{}-{}-{}", intake.index(), name, Fingerprint(shape).substr(0, 16));
    members.push_back(std::async(std::launch::async, [&, options, wanted = subscription] {
      auto member = std::make_unique<Member>(intake, job.settings.on_data_loss);
      absl::Status status = member->Run(job.ClientFor(input), options, wanted);
      intake.Stop();
      Member::Dispose(std::move(member));
      return status;
    }));
  }
  absl::Status status;
  for (std::future<absl::Status>& member : members) status.Update(member.get());
  return status;
}

}  // namespace weir::executor
