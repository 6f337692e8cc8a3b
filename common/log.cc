#include "common/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <memory>

namespace weir {
namespace {

// Never destroyed, since librdkafka's threads may log while the process exits.
spdlog::logger& Logger() {
  static auto* const logger =
      new spdlog::logger("weir", std::make_shared<spdlog::sinks::stderr_sink_mt>());
  return *logger;
}

spdlog::level::level_enum LevelOf(Severity severity) {
  if (severity == Severity::kInfo) return spdlog::level::info;
  return severity == Severity::kWarning ? spdlog::level::warn : spdlog::level::err;
}

}  // namespace

void ConfigureLog(const std::string& role, Severity threshold) {
  Logger().set_pattern("%Y-%m-%dT%H:%M:%S.%eZ " + role + " %l: %v", spdlog::pattern_time_type::utc);
  Logger().set_level(LevelOf(threshold));
}

void LogLine(Severity severity, std::string_view text) { Logger().log(LevelOf(severity), text); }

}  // namespace weir
