#ifndef WEIR_EXAMPLES_WORDS_H_
#define WEIR_EXAMPLES_WORDS_H_

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <utility>

#include "weir/emitter.h"
#include "weir/record.h"

// A bit for each of the 64 bytes from `base` on, set where there is white space or no more text.
inline uint64_t SpaceBits(std::string_view text, size_t base) {
  static_assert(std::endian::native == std::endian::little);
  std::array<unsigned char, 64> bytes{};
  const size_t left = text.size() - base;
  size_t overlap = 0;
  if (text.size() >= bytes.size()) {
    // The last block steps back over bytes that are done, which is quicker than a short copy.
    overlap = bytes.size() - std::min(left, bytes.size());
    std::memcpy(bytes.data(), text.data() + base - overlap, bytes.size());
  } else {
    std::copy_n(text.data(), left, bytes.data());
  }
  for (unsigned char& c : bytes) {
    c = static_cast<unsigned char>((c == ' ') + (static_cast<unsigned char>(c - '\t') < 5));
  }
  uint64_t spaces = 0;
  for (size_t i = 0; i < bytes.size(); i += 8) {
    uint64_t flags = 0;
    std::memcpy(&flags, &bytes[i], sizeof(flags));
    spaces |= flags * 0x0102040810204080 >> 56 << i;  // Packs eight flags into eight bits.
  }
  return spaces >> overlap | (left < bytes.size() ? ~uint64_t{0} << left : 0);
}

// Calls `visit` with each run of bytes between ASCII white space.
//
// A loop over bytes mispredicts a branch at every word, so this marks the spaces in 64 bytes at a
// time, and walks the bits where a space meets a word.
template <typename Visit>
void ForEachWord(std::string_view text, Visit& visit) {
  bool in_word = false;
  size_t start = 0;
  for (size_t base = 0; base < text.size(); base += 64) {
    const uint64_t spaces = SpaceBits(text, base);
    const uint64_t after_space = spaces << 1 | (in_word ? 0 : 1);
    uint64_t starts = ~spaces & after_space;
    const auto take = [base](uint64_t& bits) {
      return base + static_cast<size_t>(std::countr_zero(std::exchange(bits, bits & (bits - 1))));
    };
    for (uint64_t ends = spaces & ~after_space; ends != 0; in_word = false) {
      if (!in_word) start = take(starts);
      visit(std::string_view(text.data() + start, take(ends) - start));
    }
    if (starts != 0) start = take(starts);
    in_word = spaces >> 63 == 0;
  }
  if (in_word) visit(text.substr(start));
}

inline void SplitWords(const weir::Record& record, weir::Emitter<std::string_view>& emit) {
  ForEachWord(record.value(), emit);
}

#endif  // WEIR_EXAMPLES_WORDS_H_
