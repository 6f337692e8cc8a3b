#include "common/kafka/config.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "common/file.h"
#include "common/kafka/rdkafka.h"
#include "common/status.h"

namespace weir::kafka {
namespace {

constexpr size_t kMaxFileBytes = 1 << 20;

bool IsSetToOtherThan(const Properties& properties, const char* name, const char* value) {
  const auto found = properties.find(name);
  return found != properties.end() && !absl::EqualsIgnoreCase(found->second, value);
}

}  // namespace

absl::StatusOr<Properties> ParseProperties(std::string_view text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  if (text.find('\0') != std::string_view::npos) {
    return absl::InvalidArgumentError("it is not UTF-8 text; save it as UTF-8");
  }
  Properties properties;
  int number = 0;
  for (absl::string_view line : absl::StrSplit(std::string(text), '\n')) {
    ++number;
    line = absl::StripAsciiWhitespace(line);
    if (line.empty() || line.front() == '#' || line.front() == '!') continue;
    const size_t equals = line.find('=');
    if (equals == absl::string_view::npos || absl::StrContains(line, '\r')) {
      return Error(Code::kInvalidArgument, "line {} is not one name=value", number);
    }
    std::string name(absl::StripAsciiWhitespace(line.substr(0, equals)));
    const std::string value(absl::StripAsciiWhitespace(line.substr(equals + 1)));
    WEIR_RETURN_IF_ERROR(Annotate(CheckProperty(name, value), fmt::format("line {}", number)));
    if (name == "metadata.broker.list") name = "bootstrap.servers";
    properties[name] = value;
  }
  return properties;
}

absl::StatusOr<Properties> LoadProperties(const std::string& path) {
  if (path.empty()) return Properties();
  const absl::StatusOr<std::string> text = ReadFile(path, kMaxFileBytes);
  if (!text.ok()) return Error(Code::kInvalidArgument, "--kafka_config: {}", text.status());
  absl::StatusOr<Properties> properties = ParseProperties(*text);
  if (!properties.ok()) return Annotate(properties.status(), "--kafka_config " + path);
  return properties;
}

bool ClientConfig::read_committed() const {
  return !IsSetToOtherThan(properties, "isolation.level", "read_committed");
}

absl::StatusOr<bool> UseNativeClient(ReaderChoice choice, const Properties& properties) {
  const bool secured = IsSetToOtherThan(properties, "security.protocol", "plaintext");
  if (secured && choice == ReaderChoice::kNative) {
    return absl::InvalidArgumentError(
        "--reader=native speaks only security.protocol=plaintext; use --reader=auto");
  }
  return !secured && choice != ReaderChoice::kLibrdkafka;
}

}  // namespace weir::kafka
