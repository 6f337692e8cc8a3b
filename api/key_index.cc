#include "weir/internal/key_index.h"

#include <cstring>
#include <limits>
#include <random>
#include <stdexcept>

#include "absl/hash/hash.h"
#include "common/hash.h"

namespace weir::internal {
namespace {

constexpr size_t kPackedBytes = 16;
constexpr size_t kFirstSlots = 64;

// Differs in each process, so that no input can be made to collide.
const uint64_t kSeed = absl::Hash<uint32_t>()(std::random_device()());
const uint64_t kOtherSeed = absl::Hash<uint64_t>()(kSeed);

uint64_t Load32(const char* bytes) {
  uint32_t value = 0;
  std::memcpy(&value, bytes, sizeof(value));
  return value;
}

uint64_t Mix(uint64_t a, uint64_t b) {
  const auto product = __extension__ static_cast<unsigned __int128>(a) * b;
  return static_cast<uint64_t>(product ^ product >> 64);
}

// For a key of 1 to kPackedBytes. Two of the same length are equal just when their results are.
inline std::array<uint64_t, 2> Pack(std::string_view key) {
  const size_t size = key.size();
  // The lengths of words are random, so a branch on them would cost more than all the rest. A key
  // of under four bytes takes its four-byte loads from zeros instead.
  const uint64_t tiny = (size - 4) >> 63;
  const std::array<const char*, 2> sources = {key.data(), "\0\0\0"};
  const char* first = sources[tiny];
  const char* last = first + ((size - 4) & (tiny - 1));
  const size_t step = size / 8 * 4;
  const auto byte = [key](size_t i) { return uint64_t{static_cast<unsigned char>(key[i])}; };
  return {Load32(first) | Load32(first + step) << 32 | byte(0),
          Load32(last) | Load32(last - step) << 32 |
              ((byte(size / 2) << 8 | byte(size - 1)) & (0 - tiny))};
}

std::array<uint64_t, 2> TagOf(std::string_view key) {
  if (key.size() - 1 < kPackedBytes) return Pack(key);
  return {absl::Hash<absl::string_view>()({key.data(), key.size()}), 0};
}

}  // namespace

KeyIndex::KeyIndex() : slots_(kFirstSlots) {}

size_t KeyIndex::Home(const Entry& entry) const {
  const uint64_t hash = Mix(entry.tag[0] ^ kSeed, entry.tag[1] ^ kOtherSeed) + entry.length;
  return Mix(hash, 0x9E3779B97F4A7C15) & (slots_.size() - 1);
}

// Most calls end at the first slot. With no call or loop, that needs no registers saved.
size_t KeyIndex::Intern(std::string_view key) {
  if (key.size() - 1 < kPackedBytes) [[likely]] {
    const Entry wanted{Pack(key), key.size()};
    const uint32_t slot = slots_[Home(wanted)];
    if (slot != 0 && entries_[slot - 1].Resembles(wanted)) [[likely]] {
      return slot - 1;
    }
  }
  return Search(key);
}

[[gnu::noinline]] size_t KeyIndex::Search(std::string_view key) {
  const Entry wanted{TagOf(key), key.size()};
  for (size_t i = Home(wanted);; i = (i + 1) & (slots_.size() - 1)) {
    if (slots_[i] == 0) [[unlikely]] {
      return Insert(slots_[i], key);
    }
    const size_t number = slots_[i] - 1;
    if (entries_[number].Resembles(wanted) &&
        (key.size() <= kPackedBytes || this->key(number) == key)) {
      return number;
    }
  }
}

size_t KeyIndex::Insert(uint32_t& slot, std::string_view key) {
  if (size() == std::numeric_limits<uint32_t>::max()) {
    throw std::length_error("a task has more than 4 billion keys");
  }
  entries_.push_back({TagOf(key), key.size(), bytes_.size()});
  bytes_.append(key);
  slot = static_cast<uint32_t>(size());
  if (4 * size() > slots_.size()) {
    // Small tables grow faster, since every task builds its own from nothing.
    slots_.assign(slots_.size() * (slots_.size() < (1 << 16) ? 4 : 2), 0);
    for (uint32_t number = 0; number < size(); ++number) {
      size_t i = Home(entries_[number]);
      while (slots_[i] != 0) i = (i + 1) & (slots_.size() - 1);
      slots_[i] = number + 1;
    }
  }
  return size() - 1;
}

size_t PartitionOfKey(std::string_view key, size_t partitions) {
  return GroupOfKey(key) * partitions / kKeyGroups;
}

}  // namespace weir::internal
