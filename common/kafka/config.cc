#include "common/kafka/config.h"

#include "absl/strings/ascii.h"
#include "common/config_file.h"
#include "common/kafka/rdkafka.h"
#include "common/status.h"

namespace weir::kafka {

absl::StatusOr<Properties> LoadProperties(const std::string& path) {
  // Each has two names, and here one has to do.
  const Properties aliases = {{"metadata.broker.list", "bootstrap.servers"},
                              {"sasl.mechanisms", "sasl.mechanism"}};
  Properties properties;
  if (path.empty()) return properties;
  const auto take = [&](const std::string& name, const std::optional<std::string>& value) {
    // A password in Base64 that has slipped onto a line of its own must not be named as a property.
    const bool padded = value && (value->empty() || *value == "=") && name.find('.') == name.npos;
    if (!value || padded) return absl::InvalidArgumentError("it is not name=value");
    properties[aliases.contains(name) ? aliases.at(name) : name] = *value;
    return CheckProperty(name, *value);
  };
  WEIR_RETURN_IF_ERROR(Annotate(ForEachSetting(path, take), "--kafka_config"));
  return properties;
}

std::string ValueOf(const Properties& properties, const std::string& name,
                    const std::string& fallback) {
  const auto found = properties.find(name);
  return found == properties.end() ? fallback : found->second;
}

bool ClientConfig::read_committed() const {
  return absl::AsciiStrToLower(ValueOf(properties, "isolation.level")) != "read_uncommitted";
}

}  // namespace weir::kafka
