#include "python/native/sql/stored_rows.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <stdexcept>

#include "api/columns/row_codec.h"
#include "common/hash.h"
#include "weir/internal/ranking.h"

namespace weir::python {
namespace {

using columns::ColumnView;
using columns::Kind;

// The one form of all that equal it, if it is a float.
std::optional<double> PlainFloat(const ColumnView& column, int64_t index) {
  const Kind kind = column.type().kind;
  if (kind != Kind::kFloat32 && kind != Kind::kFloat64) return std::nullopt;
  const double value =
      kind == Kind::kFloat32 ? column.Get<float>(index) : column.Get<double>(index);
  return std::isnan(value) ? std::numeric_limits<double>::quiet_NaN() : value + 0.0;
}

// Bytes that sort as DuckDB sorts the value. There, NaN is above all numbers, and a null inside a
// list or a struct is above all values.
void AppendAscending(const ColumnView& column, int64_t index, std::string& rank) {
  const auto append_part = [&rank](const ColumnView& part, int64_t at) {
    rank += part.IsNull(at) ? '\2' : '\1';
    if (!part.IsNull(at)) AppendAscending(part, at, rank);
  };
  switch (const Kind kind = column.type().kind) {
    case Kind::kText:
    case Kind::kBytes:
      return internal::AppendTextRank(column.Bytes(index), rank);
    case Kind::kList:
    case Kind::kMap:
      for (auto [item, end] = column.Items(index); item < end; ++item)
        append_part(column.child(0), item);
      return rank.push_back('\0');
    case Kind::kStruct:
      for (const ColumnView& field : column.children()) append_part(field, index);
      return;
    case Kind::kDecimal: {
      const auto digits = column.Get<columns::Decimal>(index);
      return internal::AppendRank(
          std::pair(static_cast<int64_t>(digits >> 64), static_cast<uint64_t>(digits)), rank);
    }
    default:
      if (std::isnan(PlainFloat(column, index).value_or(0))) {
        return internal::AppendRank(std::numeric_limits<uint64_t>::max(), rank);
      }
      return columns::WithNumberOf(
          kind, [&]<typename T>(T /*zero*/) { internal::AppendRank(column.Get<T>(index), rank); });
  }
}

}  // namespace

bool PackKey(const Row& row, std::span<const size_t> key, internal::Side side, std::string& out) {
  bool whole = true;
  for (const size_t index : key) {
    const ColumnView& column = row.columns.child(index);
    if (column.IsNull(row.index)) {
      whole = false;
      if (side == internal::Side::kRight) out += '\x80';  // A varint of two bytes, but still zero.
      out += '\0';
    } else if (const std::optional<double> number = PlainFloat(column, row.index)) {
      internal::Codec<std::optional<double>>::Encode(number, out);
    } else {
      columns::PackValue(column, row.index, out);
    }
  }
  return whole;
}

void DescribeKey(const columns::Type& row, std::span<const size_t> key,
                 internal::TypeParts& parts) {
  internal::TypeParts tuple = {{"", fmt::format("tuple of {}", key.size())}};
  for (size_t i = 0; i < key.size(); ++i) {
    columns::DescribeValue(row.children.at(key[i]), fmt::format(".{}", i), tuple);
  }
  internal::AddKeyType(tuple, parts);
}

void AppendRank(const Row& row, const SortKey& key, std::string& rank) {
  const ColumnView& column = row.columns.child(key.column);
  if (column.IsNull(row.index)) return rank.push_back(key.nulls_first ? '\2' : '\0');
  rank += '\1';
  const size_t start = rank.size();
  AppendAscending(column, row.index, rank);
  if (key.descending) return;
  for (char& byte : std::span(rank).subspan(start)) byte = static_cast<char>(~byte);
}

// Each number takes four bytes. Smaller ones are free for an operator's own use.
void FieldNumbers::Add(const std::string& name) {
  constexpr uint32_t kFirst = 1 << 27;
  const auto number = static_cast<uint32_t>(kFirst + StableHash(name) % kFirst);
  if (const size_t other = Find(number); other < size()) {
    throw std::invalid_argument(
        fmt::format("a state cannot tell {} from {}; rename one of them", name, names_[other]));
  }
  numbers_.push_back(number);
  names_.push_back(name);
}

size_t FieldNumbers::Find(uint64_t number) const {
  return static_cast<size_t>(std::ranges::find(numbers_, number) - numbers_.begin());
}

std::string FieldNumbers::Describe(size_t field, const std::string& path, bool from_start,
                                   internal::TypeParts& parts) const {
  std::string own = fmt::format("{}.{}", path, numbers_[field]);
  internal::NameField(path, numbers_[field], names_[field], parts);
  if (from_start) parts[std::string(internal::StateNode::kFromStart) + own] = names_[field];
  return own;
}

StoredRow::StoredRow(const columns::Type& row, const std::vector<Field>& fields) {
  for (const Field& field : fields) {
    numbers_.Add(field.name);
    columns_.push_back(field.column);
    columns::Type& type = types_.emplace_back(row.children.at(field.column));
    type.nullable = true;
    places_.push_back(field.is_emitted ? std::optional(emitted_.size()) : std::nullopt);
    if (field.is_emitted) emitted_.push_back(type);
  }
}

void StoredRow::Pack(const Row& row, std::string& out) const {
  for (size_t field = 0; field < columns_.size(); ++field) {
    const ColumnView& column = row.columns.child(columns_[field]);
    if (column.IsNull(row.index)) continue;
    numbers_.Write(field, out,
                   [&](std::string& to) { columns::PackPresent(column, row.index, to); });
  }
  out += '\0';
}

void StoredRow::Unpack(std::optional<std::string_view> bytes,
                       std::span<columns::ColumnBuilder> into) const {
  if (emitted_.empty()) return;
  const int64_t before = into.front().size();
  if (bytes) {
    internal::ByteReader in(*bytes);
    numbers_.Read(in, [&](size_t field, internal::ByteReader value) {
      if (places_[field]) columns::UnpackPresent(value, into[*places_[field]]);
    });
  }
  for (columns::ColumnBuilder& column : into.first(emitted_.size())) {
    if (column.size() == before) column.AppendNull();
  }
}

void StoredRow::Describe(const std::string& path, bool from_start,
                         internal::TypeParts& parts) const {
  parts[path] = "struct";
  for (size_t field = 0; field < types_.size(); ++field) {
    columns::DescribePresent(types_[field], numbers_.Describe(field, path, from_start, parts),
                             parts);
  }
}

}  // namespace weir::python
