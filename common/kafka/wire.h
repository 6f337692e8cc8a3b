// The building blocks of Kafka's protocol, in its "flexible" encoding.

#ifndef WEIR_COMMON_KAFKA_WIRE_H_
#define WEIR_COMMON_KAFKA_WIRE_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "weir/internal/bytes.h"

namespace weir::kafka {

inline constexpr size_t kUuidBytes = 16;

class WireWriter {
 public:
  void Int8(int8_t value) { internal::AppendBigEndian(value, bytes_); }
  void Int16(int16_t value) { internal::AppendBigEndian(value, bytes_); }
  void Int32(int32_t value) { internal::AppendBigEndian(value, bytes_); }
  void Int64(int64_t value) { internal::AppendBigEndian(value, bytes_); }
  void Raw(std::string_view bytes) { bytes_.append(bytes); }
  void Count(size_t count) { internal::AppendVarint(count + 1, bytes_); }
  void Null() { Int8(0); }
  void NoTags() { Int8(0); }
  void String(std::string_view text) {
    Count(text.size());
    Raw(text);
  }

  const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
};

class WireReader : public internal::ByteReader {
 public:
  using ByteReader::ByteReader;

  int16_t Int16() { return BigEndian<int16_t>(); }
  int32_t Int32() { return BigEndian<int32_t>(); }
  int64_t Int64() { return BigEndian<int64_t>(); }

  // Null reads as empty.
  std::string_view String() { return Take(Count()); }

  // Calls `read_item` for each item of an array of structures, and skips the tags after each.
  template <typename Fn>
  void ForEach(const Fn& read_item) {
    for (uint64_t left = Count(); left > 0 && ok(); --left) {
      read_item();
      SkipTags();
    }
  }

  void SkipInt32Array() { Take(Count() * 4); }

  void SkipTags() {
    for (uint64_t left = Varint(); left > 0 && ok(); --left) {
      Varint();
      Sized();
    }
  }

 private:
  uint64_t Count() {
    const uint64_t count = Varint();
    return count == 0 ? 0 : count - 1;
  }
};

}  // namespace weir::kafka

#endif  // WEIR_COMMON_KAFKA_WIRE_H_
