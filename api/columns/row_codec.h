// Values of columns as bytes, for shuffles and state. They are laid out as a C++ job's values are,
// with a struct as a tuple and a list as a vector. docs/formats.md has the layout.

#ifndef WEIR_API_COLUMNS_ROW_CODEC_H_
#define WEIR_API_COLUMNS_ROW_CODEC_H_

#include <cstdint>
#include <string>

#include "api/columns/builder.h"
#include "api/columns/view.h"
#include "weir/internal/bytes.h"
#include "weir/internal/state_type.h"

namespace weir::columns {

// Packs a value that may be null, as an optional.
void PackValue(const ColumnView& column, int64_t index, std::string& out);
// Packs one that is not.
void PackPresent(const ColumnView& column, int64_t index, std::string& out);

// These append the next value to a column of the type that it was packed from. They throw TaskError
// on other bytes.
void UnpackValue(internal::ByteReader& in, ColumnBuilder& column);
void UnpackPresent(internal::ByteReader& in, ColumnBuilder& column);

void PackDecimal(Decimal value, std::string& out);
Decimal UnpackDecimal(internal::ByteReader& in);

// These add the parts that describe such bytes at `path`, as weir/internal/state_type.h does.
void DescribeValue(const Type& type, const std::string& path, internal::TypeParts& parts);
void DescribePresent(const Type& type, const std::string& path, internal::TypeParts& parts);

}  // namespace weir::columns

#endif  // WEIR_API_COLUMNS_ROW_CODEC_H_
