#include "api/columns/row_codec.h"

#include <fmt/core.h>

#include <array>
#include <string_view>

#include "weir/task_error.h"

namespace weir::columns {

using internal::Codec;

void PackDecimal(Decimal value, std::string& out) {
  internal::AppendZigzag(static_cast<int64_t>(value >> 64), out);
  internal::AppendVarint(static_cast<uint64_t>(value), out);
}

Decimal UnpackDecimal(internal::ByteReader& in) {
  const Decimal high = in.Zigzag();
  return high << 64 | in.Varint();
}

void PackValue(const ColumnView& column, int64_t index, std::string& out) {
  out.push_back(column.IsNull(index) ? '\0' : '\1');
  if (!column.IsNull(index)) PackPresent(column, index, out);
}

void PackPresent(const ColumnView& column, int64_t index, std::string& out) {
  switch (const Kind kind = column.type().kind) {
    case Kind::kText:
    case Kind::kBytes:
      return internal::AppendSized(column.Bytes(index), out);
    case Kind::kList:
    case Kind::kMap: {
      const auto [begin, end] = column.Items(index);
      internal::AppendVarint(static_cast<uint64_t>(end - begin), out);
      for (int64_t item = begin; item < end; ++item) PackValue(column.child(0), item, out);
      return;
    }
    case Kind::kStruct:
      for (const ColumnView& field : column.children()) PackValue(field, index, out);
      return;
    case Kind::kDecimal:
      return PackDecimal(column.Get<Decimal>(index), out);
    default:
      return WithNumberOf(
          kind, [&]<typename T>(T /*zero*/) { Codec<T>::Encode(column.Get<T>(index), out); });
  }
}

void UnpackValue(internal::ByteReader& in, ColumnBuilder& column) {
  if (in.Varint() != 0) return UnpackPresent(in, column);
  if (!in.ok()) throw TaskError("a packed row is malformed");
  column.AppendNull();
}

void UnpackPresent(internal::ByteReader& in, ColumnBuilder& column) {
  const Kind kind = column.type().kind;
  if (kind == Kind::kText || kind == Kind::kBytes) {
    column.AppendBytes(in.Sized());
  } else if (kind == Kind::kList || kind == Kind::kMap) {
    for (uint64_t items = in.Varint(); items > 0; --items) UnpackValue(in, column.child(0));
    column.EndList();
  } else if (kind == Kind::kStruct) {
    for (ColumnBuilder& field : column.children()) UnpackValue(in, field);
    column.EndStruct();
  } else if (kind == Kind::kDecimal) {
    column.Append(UnpackDecimal(in));
  } else {
    WithNumberOf(kind, [&]<typename T>(T /*zero*/) { column.Append(Codec<T>::Decode(in)); });
  }
  if (!in.ok()) throw TaskError("a packed row is malformed");
}

void DescribeValue(const Type& type, const std::string& path, internal::TypeParts& parts) {
  parts[path] = "optional";
  DescribePresent(type, path + ".item", parts);
}

// Checkpoints hold these words.
void DescribePresent(const Type& type, const std::string& path, internal::TypeParts& parts) {
  constexpr std::array kUnits = {"seconds", "milliseconds", "microseconds", "nanoseconds"};
  switch (type.kind) {
    case Kind::kText:
    case Kind::kBytes:
      return internal::DescribeType<std::string>(path, parts);
    case Kind::kList:
    case Kind::kMap:
      parts[path] = "vector";
      return DescribeValue(type.children.front(), path + ".item", parts);
    case Kind::kStruct:
      parts[path] = fmt::format("tuple of {}", type.children.size());
      for (size_t i = 0; i < type.children.size(); ++i) {
        const std::string field = fmt::format("{}.{}", path, i);
        DescribeValue(type.children[i], field, parts);
        // Fields are stored by position, so two that swap names must be refused.
        parts[field + ".label"] = type.children[i].name;
      }
      return;
    case Kind::kDecimal:
      parts[path] = fmt::format("decimal({},{})", type.precision, type.scale);
      return;
    case Kind::kDate:
      parts[path] = "date";
      return;
    case Kind::kTimestamp:
      parts[path] = kUnits.at(static_cast<size_t>(type.unit));
      return;
    default:
      return WithNumberOf(type.kind,
                          [&]<typename T>(T /*zero*/) { internal::DescribeType<T>(path, parts); });
  }
}

}  // namespace weir::columns
