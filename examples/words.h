#ifndef WEIR_EXAMPLES_WORDS_H_
#define WEIR_EXAMPLES_WORDS_H_

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "weir/emitter.h"
#include "weir/record.h"

// Calls `visit` with each run of bytes between ASCII white space.
//
// A loop over bytes mispredicts a branch at every word, so this marks the spaces in 64 bytes at a
// time, and walks the bits where a space meets a word.
template <typename Visit>
void ForEachWord(std::string_view text, Visit& visit) {
  static_assert(std::endian::native == std::endian::little);
  constexpr size_t kNone = std::string_view::npos;
  size_t start = kNone;
  // A text that fills its last block gets one more, of spaces, to end its last word.
  for (size_t base = 0; base <= text.size(); base += 64) {
    std::array<unsigned char, 64> bytes{};
    bytes.fill(' ');
    std::copy_n(text.data() + base, std::min(bytes.size(), text.size() - base), bytes.data());
    for (unsigned char& c : bytes) {
      c = static_cast<unsigned char>((c == ' ') + (static_cast<unsigned char>(c - '\t') < 5));
    }
    uint64_t spaces = 0;
    for (size_t i = 0; i < bytes.size(); i += 8) {
      uint64_t flags = 0;
      std::memcpy(&flags, &bytes[i], sizeof(flags));
      spaces |= flags * 0x0102040810204080 >> 56 << i;  // Packs eight flags into eight bits.
    }
    for (uint64_t edges = spaces ^ (spaces << 1 | (start == kNone ? 1 : 0)); edges != 0;
         edges &= edges - 1) {
      const size_t at = base + static_cast<size_t>(std::countr_zero(edges));
      if (start != kNone) visit(std::string_view(text.data() + start, at - start));
      start = start == kNone ? at : kNone;
    }
  }
}

inline void SplitWords(const weir::Record& record, weir::Emitter<std::string_view>& emit) {
  ForEachWord(record.value(), emit);
}

#endif  // WEIR_EXAMPLES_WORDS_H_
