#ifndef WEIR_COMMON_KAFKA_CONFIG_H_
#define WEIR_COMMON_KAFKA_CONFIG_H_

#include <map>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "common/settings.h"

namespace weir::kafka {

// librdkafka properties. Values may be secrets, and never go into a message.
using Properties = std::map<std::string, std::string>;

// Parses `name=value` lines, with comments, blank lines, CRLF, a byte-order mark and spaces round
// the '='. Fails with InvalidArgument, naming the line, on anything librdkafka does not take.
absl::StatusOr<Properties> ParseProperties(std::string_view text);

// Reads a --kafka_config file. An empty path gives no properties.
absl::StatusOr<Properties> LoadProperties(const std::string& path);

// What any client needs to reach one cluster.
struct ClientConfig {
  std::string brokers;
  Properties properties;

  bool read_committed() const;
};

// Whether Weir's own protocol client serves this cluster, rather than librdkafka. Fails with
// InvalidArgument if it was asked for and cannot.
absl::StatusOr<bool> UseNativeClient(ReaderChoice choice, const Properties& properties);

}  // namespace weir::kafka

#endif  // WEIR_COMMON_KAFKA_CONFIG_H_
