#include "weir/internal/key_index.h"

#include <bit>
#include <cstring>
#include <limits>
#include <random>
#include <stdexcept>

#include "absl/hash/hash.h"
#include "common/hash.h"

namespace weir::internal {
namespace {

constexpr size_t kFirstSlots = 64;

// Differs in each process, so that no input can be made to collide.
const uint64_t kSeed = absl::Hash<uint32_t>()(std::random_device()());
const uint64_t kOtherSeed = absl::Hash<uint64_t>()(kSeed);

uint64_t Mix(uint64_t a, uint64_t b) {
  const auto product = __extension__ static_cast<unsigned __int128>(a) * b;
  return static_cast<uint64_t>(product ^ product >> 64);
}

uint64_t HashOf(const KeyTag& tag) {
  return Mix(tag.head ^ kSeed, tag.tail ^ (kOtherSeed + tag.length));
}

// Undoes KeyTag::Pack().
void AppendUnpacked(const KeyTag& tag, std::string& out) {
  static_assert(std::endian::native == std::endian::little);
  std::array<char, 16> bytes{};
  const size_t size = tag.length;
  if (size < 4) {
    bytes[0] = static_cast<char>(tag.head);
    bytes[size / 2] = static_cast<char>(tag.tail >> 8);
    bytes[size - 1] = static_cast<char>(tag.tail);
  } else {
    const auto store = [&bytes](size_t at, uint64_t four) { std::memcpy(&bytes[at], &four, 4); };
    const size_t step = size / 8 * 4;
    store(0, tag.head);
    store(step, tag.head >> 32);
    store(size - 4, tag.tail);
    store(size - 4 - step, tag.tail >> 32);
  }
  out.append(bytes.data(), size);
}

}  // namespace

KeyIndex::KeyIndex() : slots_(kFirstSlots) {}

size_t KeyIndex::Home(const KeyTag& tag) const { return HashOf(tag) & (slots_.size() - 1); }

// Most calls end at the first slot. With no call or loop, that needs no registers saved.
size_t KeyIndex::Intern(std::string_view key) {
  if (KeyTag::IsShort(key)) [[likely]] {
    const KeyTag tag = KeyTag::Pack(key);
    const uint32_t slot = slots_[Home(tag)];
    if (slot != 0 && entries_[slot - 1].tag == tag) [[likely]] {
      return slot - 1;
    }
  }
  return Search(key);
}

[[gnu::noinline]] size_t KeyIndex::Search(std::string_view key) {
  if (KeyTag::IsShort(key)) return Search(KeyTag::Pack(key), {});
  return Search({absl::Hash<absl::string_view>()({key.data(), key.size()}), 0, key.size()}, key);
}

void KeyIndex::InternAll(std::span<const KeyTag> keys, uint32_t* numbers) {
  constexpr size_t kFitsInCache = 1 << 14;
  // Each loop's turns are independent, and only the last has a branch that depends on the keys.
  const uint32_t* const slots = slots_.data();
  const size_t mask = slots_.size() - 1;
  for (size_t i = 0; i < keys.size(); ++i) numbers[i] = slots[HashOf(keys[i]) & mask];
  for (size_t i = 0; i < keys.size() && size() > kFitsInCache; ++i) {
    __builtin_prefetch(entries_.data() + (numbers[i] - (numbers[i] != 0 ? 1 : 0)));
  }
  const Entry* entries = entries_.data();
  for (size_t i = 0; i < keys.size(); ++i) {
    const uint32_t slot = numbers[i];
    if (slot != 0 && entries[slot - 1].tag == keys[i]) [[likely]] {
      numbers[i] = slot - 1;
    } else {
      numbers[i] = Search(keys[i], {});
      entries = entries_.data();
    }
  }
}

uint32_t KeyIndex::Search(const KeyTag& tag, std::string_view long_key) {
  for (size_t i = Home(tag);; i = (i + 1) & (slots_.size() - 1)) {
    if (slots_[i] == 0) return Insert(slots_[i], tag, long_key);
    const uint32_t number = slots_[i] - 1;
    if (entries_[number].tag == tag && (long_key.empty() || key(number) == long_key)) return number;
  }
}

[[gnu::noinline]] uint32_t KeyIndex::Insert(uint32_t& slot, const KeyTag& tag,
                                            std::string_view long_key) {
  if (size() == std::numeric_limits<uint32_t>::max()) {
    throw std::length_error("a task has more than 4 billion keys");
  }
  entries_.push_back({tag, bytes_.size()});
  if (tag.length == long_key.size()) {
    bytes_.append(long_key);
  } else {
    AppendUnpacked(tag, bytes_);
  }
  slot = static_cast<uint32_t>(size());
  if (4 * size() > slots_.size()) {
    // Small tables grow faster, since every task builds its own from nothing.
    slots_.assign(slots_.size() * (slots_.size() < (1 << 16) ? 4 : 2), 0);
    for (uint32_t number = 0; number < size(); ++number) {
      size_t i = Home(entries_[number].tag);
      while (slots_[i] != 0) i = (i + 1) & (slots_.size() - 1);
      slots_[i] = number + 1;
    }
  }
  return static_cast<uint32_t>(size() - 1);
}

size_t PartitionOfKey(std::string_view key, size_t partitions) {
  return LaneOfGroup(GroupOfKey(key), static_cast<uint32_t>(partitions));
}

}  // namespace weir::internal
