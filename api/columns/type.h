// The types of columns. They are a subset of Arrow's, and are all plain values.

#ifndef WEIR_API_COLUMNS_TYPE_H_
#define WEIR_API_COLUMNS_TYPE_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace weir::columns {

// How deep lists, maps and structs may nest, in a type and in a record.
inline constexpr int kMaxDepth = 64;
inline constexpr int kMaxPrecision = 38;

// A decimal's digits, without its point: 12.50 is 1250 at a scale of 2.
__extension__ using Decimal = __int128;

// With what a value is held as.
enum class Kind : uint8_t {
  kBool,  // bool
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUInt8,
  kUInt16,
  kUInt32,
  kUInt64,
  kFloat32,
  kFloat64,
  kDecimal,    // Decimal
  kDate,       // int32_t days since 1970
  kTimestamp,  // int64_t units since 1970, in UTC
  kText,       // Valid UTF-8.
  kBytes,
  kList,    // Its one child is the item.
  kMap,     // Its one child is a struct of a key, which is never null, and a value.
  kStruct,  // Its children are its fields. A row is a struct.
};

enum class TimeUnit : uint8_t { kSecond, kMilli, kMicro, kNano };

constexpr int64_t PerSecond(TimeUnit unit) {
  int64_t count = 1;
  for (int i = 0; i < static_cast<int>(unit); ++i) count *= 1000;
  return count;
}

// A column, or a part of one, with its name.
struct Type {
  static Type ListOf(std::string name, Type item);
  static Type MapOf(std::string name, Type key, Type value);

  std::string name{};
  Kind kind = Kind::kStruct;
  bool nullable = true;
  int precision = 0;  // Of a decimal.
  int scale = 0;      // From 0 to `precision`.
  TimeUnit unit = TimeUnit::kMicro;
  std::string zone{};  // Of a timestamp, as Arrow names it. It may be empty.
  std::vector<Type> children{};

  friend bool operator==(const Type&, const Type&) = default;
};

// The bytes that one value takes in a ColumnBuilder, or 0 for text and the kinds after it.
size_t WidthOf(Kind kind);

// Calls `visit` with a zero of the type that a value is held as. The kind is none of those from
// kText on, nor kDecimal.
template <typename Visit>
void WithNumberOf(Kind kind, const Visit& visit) {
  switch (kind) {
    case Kind::kBool:
      return visit(false);
    case Kind::kInt8:
      return visit(int8_t{0});
    case Kind::kInt16:
      return visit(int16_t{0});
    case Kind::kInt32:
    case Kind::kDate:
      return visit(int32_t{0});
    case Kind::kUInt8:
      return visit(uint8_t{0});
    case Kind::kUInt16:
      return visit(uint16_t{0});
    case Kind::kUInt32:
      return visit(uint32_t{0});
    case Kind::kUInt64:
      return visit(uint64_t{0});
    case Kind::kFloat32:
      return visit(0.0F);
    case Kind::kFloat64:
      return visit(0.0);
    default:
      return visit(int64_t{0});
  }
}

// As pyarrow would print it, such as "list<int64>" or "struct<shop: string, cents: int64>".
std::string Describe(const Type& type);

}  // namespace weir::columns

#endif  // WEIR_API_COLUMNS_TYPE_H_
