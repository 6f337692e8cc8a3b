// Logging to standard error, from any thread.

#ifndef WEIR_COMMON_LOG_H_
#define WEIR_COMMON_LOG_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "absl/time/time.h"
#include "common/format.h"

namespace weir {

enum class Severity : uint8_t { kInfo, kWarning, kError };
enum class LogFormat : uint8_t { kText, kJson };

// Starts each line with `role`, and leaves out what is below `threshold`. Call before any thread
// starts.
void ConfigureLog(const std::string& role, Severity threshold, LogFormat format = LogFormat::kText);

void LogLine(Severity severity, std::string_view text);

// For a terminal: shows `text` on its last line, until the next call or log line. Empty for none.
void ShowStatusLine(std::string_view text);

template <typename... Arg>
void LogInfo(fmt::format_string<Arg...> format, Arg&&... args) {
  LogLine(Severity::kInfo, fmt::format(format, std::forward<Arg>(args)...));
}

template <typename... Arg>
void LogWarning(fmt::format_string<Arg...> format, Arg&&... args) {
  LogLine(Severity::kWarning, fmt::format(format, std::forward<Arg>(args)...));
}

// Keeps a retry loop from flooding the log. Not thread-safe.
class LogThrottle {
 public:
  // True at most once in five seconds.
  bool Allow(absl::Time now) {
    if (now < next_) return false;
    next_ = now + absl::Seconds(5);
    return true;
  }

 private:
  absl::Time next_ = absl::InfinitePast();
};

}  // namespace weir

#endif  // WEIR_COMMON_LOG_H_
