// Varints and a bounds-checked reader, shared by the shuffle codec and the Kafka protocol.
// Nothing under weir/internal is for jobs to use.

#ifndef WEIR_INTERNAL_BYTES_H_
#define WEIR_INTERNAL_BYTES_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

namespace weir::internal {

inline void AppendVarint(uint64_t value, std::string& out) {
  for (; value >= 0x80; value >>= 7) out.push_back(static_cast<char>(value | 0x80));
  out.push_back(static_cast<char>(value));
}

inline void AppendZigzag(int64_t value, std::string& out) {
  AppendVarint((static_cast<uint64_t>(value) << 1) ^ static_cast<uint64_t>(value >> 63), out);
}

inline void AppendSized(std::string_view bytes, std::string& out) {
  AppendVarint(bytes.size(), out);
  out.append(bytes);
}

// Kafka's form for keys, values and headers: a zigzag length, which is -1 for null.
inline void AppendNullable(std::optional<std::string_view> bytes, std::string& out) {
  AppendZigzag(bytes ? static_cast<int64_t>(bytes->size()) : -1, out);
  if (bytes) out.append(*bytes);
}

template <typename Int>
void AppendBigEndian(Int value, std::string& out) {
  for (size_t i = sizeof(Int); i-- > 0;) {
    out.push_back(static_cast<char>(static_cast<std::make_unsigned_t<Int>>(value) >> (8 * i)));
  }
}

// Reads from bytes that the caller keeps alive. A read past the end gives zero or an empty view
// and clears ok() for good, so a parser checks once, when it is done.
class ByteReader {
 public:
  ByteReader() = default;
  explicit ByteReader(std::string_view bytes) : next_(bytes.data()), end_(next_ + bytes.size()) {}

  bool ok() const { return ok_; }
  bool empty() const { return next_ == end_; }
  size_t size() const { return static_cast<size_t>(end_ - next_); }
  std::string_view rest() const { return {next_, size()}; }

  void Fail() {
    ok_ = false;
    next_ = end_;
  }

  std::string_view Take(uint64_t count) {
    if (count > size()) [[unlikely]] {
      Fail();
      return rest();
    }
    next_ += count;
    return {next_ - count, count};
  }

  uint64_t Varint() {
    uint64_t value = 0;
    for (int shift = 0; shift < 64 && !empty(); shift += 7) {
      const uint64_t byte = static_cast<unsigned char>(*next_++);
      value |= (byte & 0x7f) << shift;
      if (byte < 0x80) return value;
    }
    Fail();
    return 0;
  }

  int64_t Zigzag() {
    const uint64_t value = Varint();
    return static_cast<int64_t>((value >> 1) ^ (0 - (value & 1)));
  }

  std::string_view Sized() { return Take(Varint()); }

  // Reads what AppendNullable() wrote. Null is a view whose data() is null.
  std::string_view Nullable() {
    const int64_t length = Zigzag();
    return length < 0 ? std::string_view() : Take(static_cast<uint64_t>(length));
  }

  template <typename Int>
  Int BigEndian() {
    uint64_t value = 0;
    for (const char byte : Take(sizeof(Int))) value = value << 8 | static_cast<unsigned char>(byte);
    return static_cast<Int>(value);
  }

 private:
  const char* next_ = "";
  const char* end_ = next_;
  bool ok_ = true;
};

}  // namespace weir::internal

#endif  // WEIR_INTERNAL_BYTES_H_
