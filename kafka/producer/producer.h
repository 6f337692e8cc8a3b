#ifndef WEIR_KAFKA_PRODUCER_PRODUCER_H_
#define WEIR_KAFKA_PRODUCER_PRODUCER_H_

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>
#include "absl/status/statusor.h"
#include "common/retry_delay.h"
#include "common/status.h"
#include "kafka/client/native_cluster.h"
#include "kafka/producer/partition_queue.h"
#include "kafka/producer/transactions.h"

namespace weir::kafka {

// A topic's number in one producer. The one that it was opened with has 0.
using TopicIndex = StrongInt<struct TopicIndexTag, uint32_t>;

// Weir's own producer. It is idempotent, and waits for all replicas that are in sync.
//
// It has no thread. A record is encoded straight into its partition's batch, and a full batch is
// written to the socket at once, while it is still in the processor's cache. Answers are picked up
// along the way, and a call waits for them only when `buffer_bytes` are held, or to flush.
//
// For one thread at a time. After an error, destroy it. Unavailable means that a new one may work.
class Producer {
 public:
  // With a `transactional_id`, it fences the earlier producers that had it.
  static absl::StatusOr<std::unique_ptr<Producer>> Open(const ClientConfig& config,
                                                        const std::string& topic,
                                                        const std::string& transactional_id);
  Producer(const Producer&) = delete;
  Producer& operator=(const Producer&) = delete;
  // Aborts an open transaction, which would hold up the topic's readers until it timed out.
  ~Producer();

  const ProducerOptions& options() const { return context_.options; }
  const std::string& name(TopicIndex topic) const { return topics_[topic.value()].name; }
  uint32_t partitions(TopicIndex topic) const {
    return static_cast<uint32_t>(topics_[topic.value()].partitions.size());
  }

  // Gives the next number to a topic that it does not have yet, and keeps that for good.
  absl::Status AddTopic(const std::string& name);

  // What the group that is named after the transactional id holds for partition 0 of topic 0.
  absl::StatusOr<std::optional<GroupCommit>> ReadCommit();

  // Starts a round of writes, and a transaction if there is a transactional id.
  absl::Status Begin();
  // The timestamp for a record that has none of its own.
  int64_t ReadClock();
  // Send() and Flush() call it. If it is null, a refused record is an error.
  void set_on_refused(OnRefused on_refused) { context_.on_refused = std::move(on_refused); }

  // `number` is the caller's name for the record.
  absl::Status Send(TopicIndex topic, PartitionId id, const OutgoingRecord& record,
                    int64_t number) {
    const auto index = static_cast<uint32_t>(id.value());
    if (index >= partitions(topic)) [[unlikely]]
      WEIR_RETURN_IF_ERROR(AwaitPartition(topic, id));
    PartitionQueue& queue = topics_[topic.value()].partitions[index]->queue;
    return queue.Add(record, number) ? OnGrowth(queue) : absl::OkStatus();
  }

  // Waits until every record has been confirmed or refused.
  absl::Status Flush();
  // Flushes, and commits the transaction along with what ReadCommit() is to find.
  absl::Status Commit(const GroupCommit& commit);

 private:
  struct Partition {
    TopicIndex topic;
    PartitionId id;
    PartitionQueue queue;
    std::optional<Endpoint> leader{};
  };

  struct Topic {
    std::string name;
    std::vector<std::unique_ptr<Partition>> partitions{};
  };

  struct Request {
    std::vector<Partition*> partitions;
    int64_t order = 0;
  };

  struct Broker {
    std::unique_ptr<Connection> connection;
    int16_t version = 0;
    std::deque<Request> in_flight{};
  };

  Producer(NativeConfig config, const ProducerOptions& options,
           const std::string& transactional_id);

  TopicPartition NameOf(const Partition& each) const { return {name(each.topic), each.id}; }
  TopicPartition CommitPartition() const { return {topics_.front().name, PartitionId(0)}; }
  void SetLeaders(TopicIndex topic, const TopicInfo& info);
  absl::Status FindLeaders();
  absl::Status AwaitPartition(TopicIndex topic, PartitionId id);
  absl::Status OnGrowth(const PartitionQueue& grown);
  absl::Status AwaitRoom(size_t most_bytes);
  absl::Status AwaitAnyAnswer();
  absl::Status SendReady();
  absl::Status SendTo(const Endpoint& address, const std::vector<Partition*>& ready);
  absl::Status TakeAnswer(Broker& broker);
  absl::Status OnBrokerFailed(Broker& broker, const absl::Status& why);

  NativeCluster cluster_;
  Transactions transactions_;
  QueueContext context_;
  std::vector<Topic> topics_;
  std::vector<Partition*> partitions_;  // Of all topics, in their order.
  std::map<Endpoint, Broker> brokers_;
  absl::Time leaders_found_;
  int64_t requests_ = 0;
  absl::Time last_progress_;

  // After a failure that may pass, nothing is sent until all answers are in and the leaders have
  // been looked up again. So a partition never has batches in flight to two brokers.
  absl::Status trouble_;
  RetryDelay delay_{absl::Milliseconds(2), absl::Milliseconds(500)};
  bool writes_in_doubt_ = false;
};

// Waits briefly for the topic to exist, and asks for it to be created if the properties allow.
absl::Status AwaitTopic(const ClientConfig& config, const std::string& topic);

}  // namespace weir::kafka

#endif  // WEIR_KAFKA_PRODUCER_PRODUCER_H_
