#include "kafka/producer/producer.h"

#include <algorithm>
#include <functional>
#include <set>
#include <utility>
#include "absl/time/clock.h"
#include "common/clock.h"
#include "kafka/protocol/errors.h"

namespace weir::kafka {
namespace {

// How soon a topic's new partitions get their share of keys. It is Kafka's metadata.max.age.ms.
constexpr absl::Duration kMetadataLife = absl::Minutes(5);

// Beyond the buffer, so that a topic with thousands of partitions still gets batches of some size.
constexpr size_t kBytesForEachPartition = 16 << 10;
// With many topics, only this many partitions get that, or as many as the first topic has.
constexpr size_t kMostPartitionsWithBytes = 1024;

// A process's producers share their buffers, since only a few of them write at any moment.
BufferPool& SharedPool() {
  static auto* const pool = new BufferPool(32 << 20);
  return *pool;
}

absl::StatusOr<NativeConfig> ProducerConfig(const ClientConfig& config) {
  WEIR_ASSIGN_OR_RETURN(NativeConfig native, NativeConfig::From(config));
  native.create_topics = ProducerOptions::From(config.properties).create_topic;
  return native;
}

absl::Status CheckWritable(const std::string& topic, const TopicInfo& info) {
  if (!info.status.ok() || !info.partitions.empty()) return info.status;
  return Error(Code::kUnavailable, "topic {} has no partitions yet", topic);
}

// A topic that is being created is unknown for a moment.
absl::Status Persist(const std::function<absl::Status()>& attempt) {
  const absl::Time deadline = Now() + 2 * kQueryTimeout;
  while (true) {
    absl::Status status = attempt();
    if (Now() > deadline || !(absl::IsUnavailable(status) || absl::IsNotFound(status)))
      return status;
    absl::SleepFor(absl::Milliseconds(50));
  }
}

absl::StatusOr<TopicInfo> AwaitTopicInfo(NativeCluster& cluster, const std::string& topic) {
  TopicInfo info;
  const absl::Status status = Persist([&]() -> absl::Status {
    WEIR_ASSIGN_OR_RETURN(Metadata metadata, cluster.Describe({topic}));
    info = std::move(metadata[topic]);
    return CheckWritable(topic, info);
  });
  WEIR_RETURN_IF_ERROR(status);
  return info;
}

}  // namespace

absl::Status AwaitTopic(const ClientConfig& config, const std::string& topic) {
  WEIR_ASSIGN_OR_RETURN(NativeConfig native, ProducerConfig(config));
  NativeCluster cluster(std::move(native));
  return AwaitTopicInfo(cluster, topic).status();
}

absl::StatusOr<std::unique_ptr<Producer>> Producer::Open(const ClientConfig& config,
                                                         const std::string& topic,
                                                         const std::string& transactional_id) {
  WEIR_ASSIGN_OR_RETURN(NativeConfig native, ProducerConfig(config));
  std::unique_ptr<Producer> producer(
      new Producer(std::move(native), ProducerOptions::From(config.properties), transactional_id));
  WEIR_RETURN_IF_ERROR(producer->AddTopic(topic));
  WEIR_RETURN_IF_ERROR(producer->transactions_.Open());
  return producer;
}

Producer::Producer(NativeConfig config, const ProducerOptions& options,
                   const std::string& transactional_id)
    : cluster_(std::move(config)),
      transactions_(cluster_, transactional_id, options.transaction_timeout),
      context_{options, SharedPool()},
      leaders_found_(Now()) {}

Producer::~Producer() {
  if (!transactions_.transactional()) return;
  const absl::Time deadline = Now() + absl::Seconds(1);
  for (auto& [address, broker] : brokers_) {
    for (; !broker.in_flight.empty() && !writes_in_doubt_; broker.in_flight.pop_front()) {
      writes_in_doubt_ = !broker.connection->Receive(deadline).ok();
    }
  }
  transactions_.Abort(writes_in_doubt_);
}

absl::Status Producer::AddTopic(const std::string& name) {
  WEIR_ASSIGN_OR_RETURN(const TopicInfo info, AwaitTopicInfo(cluster_, name));
  topics_.push_back({name});
  SetLeaders(TopicIndex(static_cast<uint32_t>(topics_.size() - 1)), info);
  return absl::OkStatus();
}

absl::StatusOr<std::optional<GroupCommit>> Producer::ReadCommit() {
  return transactions_.ReadCommit(CommitPartition());
}

absl::Status Producer::Begin() {
  if (Now() - leaders_found_ > kMetadataLife) FindLeaders().IgnoreError();
  bool new_epoch = false;
  if (transactions_.transactional()) {
    WEIR_ASSIGN_OR_RETURN(new_epoch, transactions_.Begin());
  }
  for (Partition* each : partitions_) {
    each->queue.Pause();
    if (new_epoch) each->queue.RestartSequence();
  }
  writes_in_doubt_ = false;
  context_.min_clock_ms = INT64_MAX;
  context_.max_clock_ms = INT64_MIN;
  return absl::OkStatus();
}

int64_t Producer::ReadClock() {
  const int64_t now = absl::GetCurrentTimeNanos() / 1'000'000;
  context_.min_clock_ms = std::min(context_.min_clock_ms, now);
  context_.max_clock_ms = std::max(context_.max_clock_ms, now);
  return now;
}

absl::Status Producer::Flush() {
  for (Partition* each : partitions_) each->queue.Seal();
  return AwaitRoom(0);
}

absl::Status Producer::Commit(const GroupCommit& commit) {
  WEIR_RETURN_IF_ERROR(Flush());
  return transactions_.Commit(CommitPartition(), commit);
}

void Producer::SetLeaders(TopicIndex topic, const TopicInfo& info) {
  auto& own = topics_[topic.value()].partitions;
  while (own.size() < info.partitions.size()) {
    const PartitionId id(static_cast<int32_t>(own.size()));
    own.push_back(std::make_unique<Partition>(Partition{topic, id, PartitionQueue(context_)}));
    partitions_.insert(std::ranges::upper_bound(partitions_, topic, {}, &Partition::topic),
                       own.back().get());
  }
  for (const auto& each : own) {
    const auto found = info.partitions.find(each->id);
    each->leader = found == info.partitions.end() ? std::nullopt : found->second.leader;
  }
}

// Nothing may be in flight. A topic that is gone does no harm while no record waits for it.
absl::Status Producer::FindLeaders() {
  leaders_found_ = Now();
  std::vector<std::string> names;
  for (const Topic& topic : topics_) names.push_back(topic.name);
  WEIR_ASSIGN_OR_RETURN(Metadata metadata, cluster_.Describe(names));
  for (TopicIndex topic(0); topic.value() < topics_.size(); topic = topic + 1) {
    const TopicInfo& info = metadata[name(topic)];
    const auto waits = [](const auto& each) { return !each->queue.empty(); };
    if (topic == TopicIndex(0) || std::ranges::any_of(topics_[topic.value()].partitions, waits)) {
      WEIR_RETURN_IF_ERROR(CheckWritable(name(topic), info));
    }
    SetLeaders(topic, info);
  }
  std::set<Endpoint> leaders;
  for (const Partition* each : partitions_) {
    if (each->leader) leaders.insert(*each->leader);
  }
  std::erase_if(brokers_, [&leaders](const auto& entry) { return !leaders.contains(entry.first); });
  return absl::OkStatus();
}

// It may have been added since the topic was last looked up.
absl::Status Producer::AwaitPartition(TopicIndex topic, PartitionId id) {
  WEIR_RETURN_IF_ERROR(Flush());
  WEIR_RETURN_IF_ERROR(FindLeaders());
  if (static_cast<uint32_t>(id.value()) < partitions(topic)) return absl::OkStatus();
  return Error(Code::kFailedPrecondition,
               "topic {} lacks a partition that a row asks for, number {}; add partitions to it",
               name(topic), id);
}

absl::Status Producer::OnGrowth(const PartitionQueue& grown) {
  bool answered = false;
  for (auto& [address, broker] : brokers_) {
    while (!broker.in_flight.empty() && broker.connection->has_answer()) {
      WEIR_RETURN_IF_ERROR(TakeAnswer(broker));
      answered = true;
    }
  }
  const size_t most = std::max(kMostPartitionsWithBytes, topics_.front().partitions.size());
  const size_t limit =
      options().buffer_bytes + std::min(partitions_.size(), most) * kBytesForEachPartition;
  if (context_.bytes_held <= limit) {
    return answered || grown.CanSend() ? SendReady() : absl::OkStatus();
  }
  // With many partitions, the buffer is full before any batch is.
  for (Partition* each : partitions_) each->queue.Seal();
  return AwaitRoom(limit / 2);
}

// All batches must be sealed.
absl::Status Producer::AwaitRoom(size_t most_bytes) {
  const absl::Duration limit =
      transactions_.transactional()
          ? std::min(options().delivery_timeout, options().transaction_timeout)
          : options().delivery_timeout;
  last_progress_ = Now();
  while (true) {
    WEIR_RETURN_IF_ERROR(SendReady());
    if (context_.bytes_held <= most_bytes) return absl::OkStatus();
    if (!trouble_.ok() && Now() - last_progress_ >= limit) {
      return Error(Code::kUnavailable, "Kafka did not confirm records for topic {}{} in {}: {}",
                   topics_.front().name, topics_.size() > 1 ? " or the sink's others" : "", limit,
                   trouble_);
    }
    WEIR_RETURN_IF_ERROR(AwaitAnyAnswer());
  }
}

// Waits for the oldest request. If there is none, there has been trouble, and this ends it.
absl::Status Producer::AwaitAnyAnswer() {
  Broker* oldest = nullptr;
  for (auto& [address, broker] : brokers_) {
    if (broker.in_flight.empty()) continue;
    if (oldest == nullptr || broker.in_flight.front().order < oldest->in_flight.front().order)
      oldest = &broker;
  }
  if (oldest != nullptr) return TakeAnswer(*oldest);
  absl::SleepFor(delay_.Next());
  absl::Status found = FindLeaders();
  if (!found.ok() && !absl::IsUnavailable(found) && !absl::IsNotFound(found)) return found;
  trouble_ = found;
  return absl::OkStatus();
}

// Each request has one batch for each partition that has any, which is all that Kafka allows.
absl::Status Producer::SendReady() {
  while (trouble_.ok()) {
    std::map<Endpoint, std::vector<Partition*>> ready;
    for (Partition* each : partitions_) {
      if (!each->queue.CanSend()) continue;
      if (!each->leader) {
        trouble_.Update(Error(Code::kUnavailable, "{} has no leader", NameOf(*each)));
        continue;
      }
      const auto broker = brokers_.find(*each->leader);
      if (broker == brokers_.end() || broker->second.in_flight.empty() ||
          (broker->second.in_flight.size() < options().max_in_flight &&
           broker->second.connection->throttled_until() <= Now())) {
        ready[*each->leader].push_back(each);
      }
    }
    if (ready.empty()) break;
    if (transactions_.transactional()) {
      PartitionsByTopic in_use;
      for (const Partition* each : partitions_) {
        if (!each->queue.empty()) in_use[name(each->topic)].insert(each->id);
      }
      WEIR_RETURN_IF_ERROR(transactions_.Enrol(std::move(in_use)));
    }
    for (const auto& [address, led] : ready) WEIR_RETURN_IF_ERROR(SendTo(address, led));
  }
  return absl::OkStatus();
}

absl::Status Producer::SendTo(const Endpoint& address, const std::vector<Partition*>& ready) {
  Broker& broker = brokers_[address];
  if (broker.connection == nullptr) {
    broker.connection =
        std::make_unique<Connection>(address, cluster_.config().security, cluster_.interrupt());
  }
  const Api& api = transactions_.produce_api();
  if (broker.in_flight.empty()) {
    const absl::StatusOr<int16_t> version = broker.connection->Negotiate(api);
    if (!version.ok()) return OnBrokerFailed(broker, version.status());
    broker.version = *version;
  }
  std::vector<PartitionWrite> writes;
  writes.reserve(ready.size());
  for (Partition* each : ready) {
    writes.push_back(
        {name(each->topic), each->id,
         each->queue.Send(transactions_.self().producer, transactions_.transactional())});
  }
  broker.in_flight.push_back({ready, requests_++});
  const absl::Duration timeout = options().request_timeout;
  std::string framing;
  // The leader gives up a little before the client does, so that its reason is heard.
  const auto body =
      EncodeProduce({transactions_.self().id, timeout * 0.9, writes}, broker.version, framing);
  const absl::Status sent = broker.connection->Send(api, broker.version, body, Now() + timeout);
  return sent.ok() ? sent : OnBrokerFailed(broker, sent);
}

absl::Status Producer::TakeAnswer(Broker& broker) {
  Connection& connection = *broker.connection;
  const auto bytes =
      connection.Receive(std::max(Now(), connection.throttled_until()) + options().request_timeout);
  const absl::StatusOr<ProduceResponse> response =
      bytes.ok() ? DecodeProduce(*bytes, broker.version) : bytes.status();
  if (!response.ok()) return OnBrokerFailed(broker, response.status());
  connection.Throttle(response->throttle);
  const Request request = std::move(broker.in_flight.front());
  broker.in_flight.pop_front();
  for (Partition* each : request.partitions) {
    const auto found = response->partitions.find(NameOf(*each));
    const WriteResult result =
        found != response->partitions.end() ? found->second : WriteResult{error::kRequestTimedOut};
    if (IsRetriable(result.error)) {
      trouble_.Update(KafkaError(result.error, ToText(NameOf(*each))));
    } else {
      last_progress_ = Now();
      if (trouble_.ok()) delay_.Reset();
    }
    WEIR_RETURN_IF_ERROR(each->queue.OnAnswer(result, name(each->topic)));
  }
  return absl::OkStatus();
}

absl::Status Producer::OnBrokerFailed(Broker& broker, const absl::Status& why) {
  broker.connection->Close();
  writes_in_doubt_ |= !broker.in_flight.empty();
  trouble_.Update(why);
  for (const Request& request : std::exchange(broker.in_flight, {})) {
    for (Partition* each : request.partitions) {
      WEIR_RETURN_IF_ERROR(each->queue.OnAnswer({error::kRequestTimedOut}, name(each->topic)));
    }
  }
  return absl::IsUnavailable(why) ? absl::OkStatus() : why;
}

}  // namespace weir::kafka
