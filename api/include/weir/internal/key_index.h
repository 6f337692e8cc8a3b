#ifndef WEIR_INTERNAL_KEY_INDEX_H_
#define WEIR_INTERNAL_KEY_INDEX_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace weir::internal {

// What a key is matched by: a short key itself, packed, or the hash of any other.
struct KeyTag {
  static bool IsShort(std::string_view key) { return key.size() - 1 < 16; }

  // For a short key. Two are equal just when their tags are.
  [[gnu::always_inline]] static KeyTag Pack(std::string_view key) {
    const size_t size = key.size();
    // The lengths of words are random, so a branch on them would cost more than all the rest. A key
    // of under four bytes takes its four-byte loads from zeros instead.
    const uint64_t tiny = (size - 4) >> 63;
    const std::array<const char*, 2> sources = {key.data(), "\0\0\0"};
    const char* first = sources[tiny];
    const char* last = first + ((size - 4) & (tiny - 1));
    const size_t step = size / 8 * 4;
    const auto byte = [key](size_t i) { return uint64_t{static_cast<unsigned char>(key[i])}; };
    const auto load = [](const char* bytes) {
      uint32_t value = 0;
      std::memcpy(&value, bytes, sizeof(value));
      return uint64_t{value};
    };
    return {load(first) | load(first + step) << 32 | byte(0),
            load(last) | load(last - step) << 32 |
                ((byte(size / 2) << 8 | byte(size - 1)) & (0 - tiny)),
            size};
  }

  bool operator==(const KeyTag& other) const {
    return ((head ^ other.head) | (tail ^ other.tail) | (length ^ other.length)) == 0;
  }

  uint64_t head = 0;
  uint64_t tail = 0;
  size_t length = 0;
};

// Numbers distinct keys 0, 1, 2... in the order they are first seen, and keeps a copy of each.
// Walking keys by number is what makes a replayed batch emit its rows in the same order.
class KeyIndex {
 public:
  KeyIndex();

  // Returns the key's number, which is the old size() if the key is new.
  size_t Intern(std::string_view key);

  // The same for each of some short keys, in order, and quicker: their waits for memory overlap.
  void InternAll(std::span<const KeyTag> keys, uint32_t* numbers);

  size_t size() const { return entries_.size(); }

  // Valid until another key is added.
  std::string_view key(size_t number) const {
    return {bytes_.data() + entries_[number].start, entries_[number].tag.length};
  }

 private:
  // Frequent keys are seen early, so their entries lie together and stay in the cache. Most keys
  // are short, and are matched here without a visit to `bytes_`.
  struct Entry {
    KeyTag tag;
    size_t start = 0;
  };

  size_t Home(const KeyTag& tag) const;
  size_t Search(std::string_view key);
  uint32_t Search(const KeyTag& tag, std::string_view long_key);
  uint32_t Insert(uint32_t& slot, const KeyTag& tag, std::string_view long_key);

  std::vector<uint32_t> slots_;  // A key's number plus one, or zero if free.
  std::vector<Entry> entries_;
  std::string bytes_;
};

// The shuffle partition, out of `partitions`, that the key's group belongs to.
size_t PartitionOfKey(std::string_view key, size_t partitions);

}  // namespace weir::internal

#endif  // WEIR_INTERNAL_KEY_INDEX_H_
