#ifndef WEIR_INTERNAL_KEY_INDEX_H_
#define WEIR_INTERNAL_KEY_INDEX_H_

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

  size_t size() const { return ends_.size() - 1; }

  // Valid until the next Intern().
  std::string_view key(size_t number) const {
    return {bytes_.data() + ends_[number], ends_[number + 1] - ends_[number]};
  }

 private:
  // Most keys are short, and are matched here without a visit to `bytes_`.
  struct Slot {
    uint64_t tag = 0;  // A key of up to 8 bytes, packed; or the hash of a longer one.
    uint32_t length = 0;
    uint32_t number_plus_one = 0;  // Zero in a free slot.
  };

  size_t Home(uint64_t tag, uint32_t length) const;
  size_t Insert(Slot& slot, uint64_t tag, std::string_view key);

  std::vector<Slot> slots_;
  std::string bytes_;
  std::vector<size_t> ends_ = {0};
};

// The shuffle partition, out of `partitions`, that the key's group belongs to.
size_t PartitionOfKey(std::string_view key, size_t partitions);

}  // namespace weir::internal

#endif  // WEIR_INTERNAL_KEY_INDEX_H_
