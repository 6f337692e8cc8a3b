#include "driver/input/group_store.h"

#include <utility>

#include "common/kafka/rdkafka.h"
#include "common/status.h"

namespace weir::driver {
namespace {

constexpr int kTimeoutMs = 5000;

class GroupStore final : public OffsetStore {
 public:
  GroupStore(kafka::Client client, const std::string& group)
      : client_(std::move(client)), name_("consumer group '" + group + "'") {}

  absl::StatusOr<Offsets> Load(const std::vector<TopicPartition>& partitions) override {
    WEIR_ASSIGN_OR_RETURN(const auto commits,
                          kafka::ReadCommitted(client_.get(), partitions, kTimeoutMs, name_));
    return kafka::FromPartitionList(*commits);
  }

  absl::Status Save(const Offsets& positions) override {
    // A queue of its own gives the commit a timeout, and keeps a late answer from the next one.
    const kafka::QueueHandle queue(rd_kafka_queue_new(client_.get()));
    WEIR_RETURN_IF_ERROR(Explain(rd_kafka_commit_queue(
        client_.get(), kafka::ToPartitionList(positions).get(), queue.get(), nullptr, nullptr)));
    const kafka::Event answer(rd_kafka_queue_poll(queue.get(), kTimeoutMs));
    if (answer == nullptr) return Explain(RD_KAFKA_RESP_ERR__TIMED_OUT);
    WEIR_RETURN_IF_ERROR(Explain(rd_kafka_event_error(answer.get())));
    const auto* partitions = rd_kafka_event_topic_partition_list(answer.get());
    for (int i = 0; partitions != nullptr && i < partitions->cnt; ++i) {
      // A topic that has been deleted has no position left to keep.
      if (partitions->elems[i].err == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) continue;
      WEIR_RETURN_IF_ERROR(Explain(partitions->elems[i].err));
    }
    return absl::OkStatus();
  }

 private:
  absl::Status Explain(rd_kafka_resp_err_t error) const {
    if (error == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) return absl::OkStatus();
    if (error == RD_KAFKA_RESP_ERR_UNKNOWN_MEMBER_ID) {
      return Error(Code::kFailedPrecondition,
                   "{} has running consumers; stop them, or give the job its own --group", name_);
    }
    return kafka::KafkaError(error, "cannot commit to " + name_);
  }

  const kafka::Client client_;
  const std::string name_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<OffsetStore>> MakeGroupStore(const kafka::ClientConfig& config,
                                                            const std::string& group) {
  WEIR_ASSIGN_OR_RETURN(kafka::Client client, kafka::MakeGroupClient(config, group));
  return std::make_unique<GroupStore>(std::move(client), group);
}

}  // namespace weir::driver
