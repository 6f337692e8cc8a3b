#ifndef WEIR_COMMON_KAFKA_NATIVE_CLUSTER_H_
#define WEIR_COMMON_KAFKA_NATIVE_CLUSTER_H_

#include <map>
#include <string>
#include <vector>

#include "common/kafka/cluster.h"
#include "common/kafka/connection.h"

namespace weir::kafka {

// Speaks Metadata and ListOffsets itself, over one connection to each broker that it needs.
class NativeCluster final : public Cluster {
 public:
  // `interrupt` is as for Connection.
  NativeCluster(std::vector<Endpoint> bootstrap, bool read_committed, int interrupt = -1);

  absl::StatusOr<Metadata> Describe(const std::vector<std::string>& topics) override;
  OffsetAnswers ListOffsets(const Metadata& metadata, const std::vector<TopicPartition>& partitions,
                            absl::Time time) override;

 private:
  Connection& ConnectionTo(const Endpoint& broker);
  absl::Status Send(const Endpoint& broker, const Api& api, std::string_view body);
  absl::StatusOr<Metadata> DescribeAt(const Endpoint& broker, std::string_view request);

  const std::vector<Endpoint> bootstrap_;
  const bool read_committed_;
  const int interrupt_;
  // Whom to ask for metadata, in order.
  std::vector<Endpoint> candidates_;
  std::map<Endpoint, Connection> connections_;
};

// Parses a bootstrap list as librdkafka would. Fails with InvalidArgument.
absl::StatusOr<std::vector<Endpoint>> ParseBrokers(std::string_view brokers);

}  // namespace weir::kafka

#endif  // WEIR_COMMON_KAFKA_NATIVE_CLUSTER_H_
