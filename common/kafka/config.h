#ifndef WEIR_COMMON_KAFKA_CONFIG_H_
#define WEIR_COMMON_KAFKA_CONFIG_H_

#include <map>
#include <string>

#include "absl/status/statusor.h"

namespace weir::kafka {

// librdkafka properties. Values may be secrets, and never go into a message.
using Properties = std::map<std::string, std::string>;

// Reads a --kafka_config file. An empty path gives no properties. Fails with InvalidArgument,
// naming the line, on anything that librdkafka does not take.
absl::StatusOr<Properties> LoadProperties(const std::string& path);

std::string ValueOf(const Properties& properties, const std::string& name,
                    const std::string& fallback = "");

// What any client needs to reach one cluster.
struct ClientConfig {
  std::string brokers;
  Properties properties;

  bool read_committed() const;
};

}  // namespace weir::kafka

#endif  // WEIR_COMMON_KAFKA_CONFIG_H_
