#ifndef WEIR_COMMON_KAFKA_NATIVE_CLUSTER_H_
#define WEIR_COMMON_KAFKA_NATIVE_CLUSTER_H_

#include <map>
#include <string>
#include <vector>

#include "common/kafka/cluster.h"
#include "common/kafka/connection.h"

namespace weir::kafka {

// A ClientConfig as the native client uses it.
struct NativeConfig {
  // Reads the certificates. Fails with InvalidArgument.
  static absl::StatusOr<NativeConfig> From(const ClientConfig& config);

  std::vector<Endpoint> bootstrap;
  Security security;
  bool read_committed = true;
};

// Speaks Kafka's protocol itself, over one connection to each broker that it needs.
class NativeCluster final : public Cluster {
 public:
  // `interrupt` is as for Connection.
  explicit NativeCluster(NativeConfig config, int interrupt = -1);
  NativeCluster(const NativeCluster&) = delete;
  NativeCluster& operator=(const NativeCluster&) = delete;
  ~NativeCluster() override = default;

  const NativeConfig& config() const { return config_; }

  absl::StatusOr<Metadata> Describe(const std::vector<std::string>& topics) override;
  OffsetAnswers ListOffsets(const Metadata& metadata, const std::vector<TopicPartition>& partitions,
                            absl::Time time) override;
  OffsetAnswers EpochEnds(const Metadata& metadata,
                          const std::map<TopicPartition, int32_t>& epochs) override;

 private:
  struct OffsetQuery;

  OffsetAnswers AskLeaders(const Metadata& metadata, const std::vector<TopicPartition>& partitions,
                           const OffsetQuery& query);
  Connection& ConnectionTo(const Endpoint& broker);
  absl::Status Send(const Endpoint& broker, const Api& api, std::string_view body);
  absl::StatusOr<Metadata> DescribeAt(const Endpoint& broker, std::string_view request);

  const NativeConfig config_;
  const int interrupt_;
  // Whom to ask for metadata, in order.
  std::vector<Endpoint> candidates_;
  std::map<Endpoint, Connection> connections_;
};

// Parses a bootstrap list as librdkafka would. Fails with InvalidArgument.
absl::StatusOr<std::vector<Endpoint>> ParseBrokers(std::string_view brokers);

}  // namespace weir::kafka

#endif  // WEIR_COMMON_KAFKA_NATIVE_CLUSTER_H_
