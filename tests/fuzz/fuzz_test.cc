// The fuzzers' targets under blind mutation, which is quick enough for every run.

#include "common/log.h"
#include "tests/fuzz/targets.h"
#include "tests/support.h"

namespace weir::fuzz {
namespace {

std::string Mutate(std::string bytes, std::mt19937_64& random) {
  for (uint64_t edits = 1 + random() % 3; edits > 0 && !bytes.empty(); --edits) {
    const size_t at = random() % bytes.size();
    const uint64_t kind = random() % 5;
    if (kind <= 1) bytes[at] = static_cast<char>(random());
    if (kind == 2) bytes.erase(at, 1 + random() % 8);
    if (kind == 3) bytes.insert(at, 1 + random() % 9, '\xff');
    if (kind == 4) bytes.insert(at, bytes.substr(random() % bytes.size(), random() % 32));
  }
  return bytes;
}

TEST(Parsers, SurviveDamagedInput) {
  ConfigureLog("test", Severity::kError);
  std::mt19937_64 random(Seed());
  for (const auto& [name, target] : Targets()) {
    SCOPED_TRACE(name);
    for (const std::string& seed : target.seeds) {
      EXPECT_TRUE(target.run(seed));
      int refused = 0;
      for (int round = 0; round < 5000; ++round) refused += !target.run(Mutate(seed, random));
      EXPECT_GT(refused, 0);
    }
  }
}

}  // namespace
}  // namespace weir::fuzz
