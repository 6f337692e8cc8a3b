#include "examples/words.h"

#include <sstream>
#include <vector>

#include "tests/support.h"

namespace weir {
namespace {

TEST(ForEachWord, AgreesWithTheStandardLibraryAtEveryLength) {
  std::mt19937_64 random(Seed());
  const std::string alphabet("ab \t\n\v\f\r\x08\x0e\x1f!\x89\xa0\0", 15);
  for (size_t round = 0; round < 3000; ++round) {
    std::string text(round % 200, 'x');
    const uint64_t sparseness = 1 + random() % 100;
    for (char& c : text) {
      if (random() % sparseness == 0) c = alphabet[random() % alphabet.size()];
    }
    std::vector<std::string> expected;
    std::istringstream stream(text);
    for (std::string word; stream >> word;) expected.push_back(word);
    std::vector<std::string> words;
    auto keep = [&words](std::string_view word) { words.emplace_back(word); };
    ForEachWord(text, keep);
    ASSERT_EQ(words, expected);
  }
}

TEST(ForEachWord, ANullValueHasNone) {
  auto fail = [](std::string_view word) { FAIL() << word; };
  ForEachWord({}, fail);
}

}  // namespace
}  // namespace weir
