#ifndef WEIR_INTERNAL_KEY_INDEX_H_
#define WEIR_INTERNAL_KEY_INDEX_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace weir::internal {

// Numbers distinct keys 0, 1, 2... in the order they are first seen, and keeps a copy of each.
// Walking keys by number is what makes a replayed batch emit its rows in the same order.
class KeyIndex {
 public:
  KeyIndex();

  // Returns the key's number, which is the old size() if the key is new.
  size_t Intern(std::string_view key);

  size_t size() const { return entries_.size(); }

  // Valid until the next Intern().
  std::string_view key(size_t number) const {
    return {bytes_.data() + entries_[number].start, entries_[number].length};
  }

 private:
  // Frequent keys are seen early, so their entries lie together and stay in the cache. Most keys
  // are short, and are matched here without a visit to `bytes_`.
  struct Entry {
    std::array<uint64_t, 2> tag{};  // A key of up to 16 bytes, packed; or a longer one's hash.
    size_t length = 0;
    size_t start = 0;

    bool Resembles(const Entry& other) const {
      return ((tag[0] ^ other.tag[0]) | (tag[1] ^ other.tag[1]) | (length ^ other.length)) == 0;
    }
  };

  size_t Home(const Entry& entry) const;
  size_t Search(std::string_view key);
  size_t Insert(uint32_t& slot, std::string_view key);

  std::vector<uint32_t> slots_;  // A key's number plus one, or zero if free.
  std::vector<Entry> entries_;
  std::string bytes_;
};

// The shuffle partition, out of `partitions`, that the key's group belongs to.
size_t PartitionOfKey(std::string_view key, size_t partitions);

}  // namespace weir::internal

#endif  // WEIR_INTERNAL_KEY_INDEX_H_
