#include "common/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <atomic>
#include <cstdio>
#include <memory>
#include <nlohmann/json.hpp>

namespace weir {
namespace {

// Never destroyed, since librdkafka's threads may log while the process exits.
spdlog::logger& Logger() {
  static auto* const logger =
      new spdlog::logger("weir", std::make_shared<spdlog::sinks::stderr_sink_mt>());
  return *logger;
}

LogFormat log_format = LogFormat::kText;
std::atomic<bool> status_line_shown = false;

spdlog::level::level_enum LevelOf(Severity severity) {
  if (severity == Severity::kInfo) return spdlog::level::info;
  return severity == Severity::kWarning ? spdlog::level::warn : spdlog::level::err;
}

std::string Quoted(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace

void ConfigureLog(const std::string& role, Severity threshold, LogFormat format) {
  const std::string time = "%Y-%m-%dT%H:%M:%S.%eZ";
  log_format = format;
  Logger().set_pattern(format == LogFormat::kText
                           ? fmt::format("{} {} %l: %v", time, role)
                           : fmt::format(R"({{"time":"{}","role":{},"level":"%l","message":%v}})",
                                         time, Quoted(role)),
                       spdlog::pattern_time_type::utc);
  Logger().set_level(LevelOf(threshold));
}

void LogLine(Severity severity, std::string_view text) {
  if (!Logger().should_log(LevelOf(severity))) return;
  ShowStatusLine("");
  Logger().log(LevelOf(severity),
               log_format == LogFormat::kJson ? Quoted(text) : std::string(text));
}

void ShowStatusLine(std::string_view text) {
  if (!status_line_shown.exchange(!text.empty()) && text.empty()) return;
  std::fputs(fmt::format("{}\x1b[K\r", text).c_str(), stderr);
}

}  // namespace weir
