// Shared by the unit tests.

#ifndef WEIR_TESTS_SUPPORT_H_
#define WEIR_TESTS_SUPPORT_H_

#include <gmock/gmock.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <random>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace weir {

// The environment variable's value, or `fallback` if it is not set.
inline std::string EnvironmentOr(const char* name, const std::string& fallback) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing sets any.
  return value == nullptr ? fallback : value;
}

// WEIR_SEED repeats a run.
inline uint64_t Seed() {
  const uint64_t seed =
      std::stoull(EnvironmentOr("WEIR_SEED", std::to_string(std::random_device()())));
  std::cout << "WEIR_SEED=" << seed << '\n';
  return seed;
}

class TemporaryFile {
 public:
  explicit TemporaryFile(const std::string& text) { std::ofstream(path_) << text; }
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;
  ~TemporaryFile() { unlink(path_.c_str()); }

  const std::string& path() const { return path_; }

 private:
  const std::string path_ = testing::TempDir() + "weir-" + std::to_string(std::random_device()());
};

inline const absl::Status& StatusOf(const absl::Status& status) { return status; }
template <typename T>
const absl::Status& StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

MATCHER(IsOk, "") {
  *result_listener << StatusOf(arg);
  return StatusOf(arg).ok();
}

MATCHER_P(FailsSaying, text, "") {
  *result_listener << StatusOf(arg);
  return std::string(StatusOf(arg).message()).find(text) != std::string::npos;
}

}  // namespace weir

#endif  // WEIR_TESTS_SUPPORT_H_
