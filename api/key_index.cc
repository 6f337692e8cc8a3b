#include "weir/internal/key_index.h"

#include <cstring>
#include <limits>
#include <random>
#include <stdexcept>
#include <utility>

#include "absl/hash/hash.h"
#include "common/hash.h"

namespace weir::internal {
namespace {

constexpr size_t kPackedBytes = 8;
constexpr size_t kFirstSlots = 16;

// Differs in each process, so that no input can be made to collide.
const uint64_t kSeed = absl::Hash<uint32_t>()(std::random_device()());

uint64_t Load32(const char* bytes) {
  uint32_t value = 0;
  std::memcpy(&value, bytes, sizeof(value));
  return value;
}

// Two keys of the same length, up to kPackedBytes, are equal just when their tags are.
uint64_t TagOf(std::string_view key) {
  const size_t size = key.size();
  if (size > kPackedBytes) return absl::Hash<absl::string_view>()({key.data(), size});
  if (size >= 4) return Load32(key.data()) | Load32(key.data() + size - 4) << 32;
  if (size == 0) return 0;
  const auto byte = [key](size_t i) { return uint64_t{static_cast<unsigned char>(key[i])}; };
  return byte(0) | byte(size / 2) << 8 | byte(size - 1) << 16;
}

}  // namespace

KeyIndex::KeyIndex() : slots_(kFirstSlots) {}

size_t KeyIndex::Home(uint64_t tag, uint32_t length) const {
  const auto product =
      __extension__ static_cast<unsigned __int128>((tag ^ kSeed) + length) * 0x9E3779B97F4A7C15;
  return static_cast<size_t>(product ^ product >> 64) & (slots_.size() - 1);
}

size_t KeyIndex::Intern(std::string_view key) {
  const uint64_t tag = TagOf(key);
  const auto length = static_cast<uint32_t>(key.size());
  for (size_t i = Home(tag, length);; i = (i + 1) & (slots_.size() - 1)) {
    Slot& slot = slots_[i];
    if (slot.number_plus_one == 0) [[unlikely]] {
      return Insert(slot, tag, key);
    }
    if (slot.tag == tag && slot.length == length &&
        (key.size() <= kPackedBytes || this->key(slot.number_plus_one - 1) == key)) {
      return slot.number_plus_one - 1;
    }
  }
}

size_t KeyIndex::Insert(Slot& slot, uint64_t tag, std::string_view key) {
  if (ends_.size() == std::numeric_limits<uint32_t>::max()) {
    throw std::length_error("a task has more than 4 billion keys");
  }
  bytes_.append(key);
  ends_.push_back(bytes_.size());
  slot = {tag, static_cast<uint32_t>(key.size()), static_cast<uint32_t>(size())};
  if (2 * size() > slots_.size()) {
    // Small tables grow faster, since every task builds its own from nothing.
    const size_t factor = slots_.size() < (1 << 16) ? 4 : 2;
    for (const Slot& old : std::exchange(slots_, std::vector<Slot>(slots_.size() * factor))) {
      if (old.number_plus_one == 0) continue;
      size_t i = Home(old.tag, old.length);
      while (slots_[i].number_plus_one != 0) i = (i + 1) & (slots_.size() - 1);
      slots_[i] = old;
    }
  }
  return size() - 1;
}

size_t PartitionOfKey(std::string_view key, size_t partitions) {
  return StableHash(key) % kKeyGroups * partitions / kKeyGroups;
}

}  // namespace weir::internal
