// Columns as the bytes that SQL's state holds: keys, ranks and rows. docs/formats.md has the
// layouts. All are plain values.

#ifndef WEIR_PYTHON_NATIVE_SQL_STORED_ROWS_H_
#define WEIR_PYTHON_NATIVE_SQL_STORED_ROWS_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "api/columns/builder.h"
#include "python/native/rows.h"
#include "weir/internal/byte_rows.h"
#include "weir/internal/state_type.h"

namespace weir::python {

// Appends what `pack(out)` appends, with its length in front.
template <typename Pack>
void AppendWithLength(std::string& out, const Pack& pack) {
  out += '\0';  // One byte is enough for most lengths.
  const size_t start = out.size();
  pack(out);
  const size_t size = out.size() - start;
  out[start - 1] = static_cast<char>(size);
  if (size < 0x80) return;
  std::string length;
  internal::AppendVarint(size, length);
  out.replace(start - 1, 1, length);
}

// Appends a tuple of those columns. Values that SQL calls equal have equal bytes, and so do two
// nulls of one side, but not those of a join's two sides. Returns whether there was no null.
bool PackKey(const Row& row, std::span<const size_t> key, internal::Side side, std::string& out);

// Adds the part "key".
void DescribeKey(const columns::Type& row, std::span<const size_t> key, internal::TypeParts& parts);

struct SortKey {
  size_t column = 0;
  bool descending = false;
  bool nulls_first = false;
};

// Appends bytes that are highest for the row that comes first in that order.
void AppendRank(const Row& row, const SortKey& key, std::string& rank);

// Numbers the fields of a stored struct by their names, so that an edit may add, drop and reorder
// them.
class FieldNumbers {
 public:
  // Throws std::invalid_argument if another field has that number.
  void Add(const std::string& name);

  size_t size() const { return numbers_.size(); }
  uint32_t operator[](size_t field) const { return numbers_[field]; }

  // Appends the number, and then what `pack(out)` appends, with its length in front.
  template <typename Pack>
  void Write(size_t field, std::string& out, const Pack& pack) const {
    internal::AppendVarint(numbers_[field], out);
    AppendWithLength(out, pack);
  }

  // Calls `visit(field, ByteReader)` for each known field, up to the zero that ends the struct.
  template <typename Visit>
  void Read(internal::ByteReader& in, const Visit& visit) const {
    size_t next = 0;
    while (const uint64_t number = in.Varint()) {
      const internal::ByteReader value(in.Sized());
      if (next >= size() || numbers_[next] != number) next = Find(number);
      if (next < size()) visit(next++, value);
    }
    if (!in.ok()) throw TaskError("a stored row is malformed");
  }

  // Names the field under the struct at `path`, and returns the field's own path. With
  // `from_start`, a state that exists cannot gain it.
  std::string Describe(size_t field, const std::string& path, bool from_start,
                       internal::TypeParts& parts) const;

 private:
  size_t Find(uint64_t number) const;

  std::vector<uint32_t> numbers_;
  std::vector<std::string> names_;
};

// The columns that a state holds of each row, and those of them that it emits.
class StoredRow {
 public:
  // A column's index and its name in the checkpoint, and whether it is emitted.
  struct Field {
    size_t column = 0;
    std::string name;
    bool is_emitted = false;
  };

  StoredRow() = default;
  StoredRow(const columns::Type& row, const std::vector<Field>& fields);

  const std::vector<columns::Type>& emitted() const { return emitted_; }

  void Pack(const Row& row, std::string& out) const;

  // Appends a value to each of the emitted columns. With no bytes, they are all null.
  void Unpack(std::optional<std::string_view> bytes, std::span<columns::ColumnBuilder> into) const;

  void Describe(const std::string& path, bool from_start, internal::TypeParts& parts) const;

 private:
  FieldNumbers numbers_;
  std::vector<size_t> columns_;
  std::vector<columns::Type> types_;
  std::vector<std::optional<size_t>> places_;  // Among the emitted.
  std::vector<columns::Type> emitted_;
};

}  // namespace weir::python

#endif  // WEIR_PYTHON_NATIVE_SQL_STORED_ROWS_H_
