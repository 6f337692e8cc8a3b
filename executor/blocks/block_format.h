// Records as a block holds them. docs/formats.md gives the bytes.

#ifndef WEIR_EXECUTOR_BLOCKS_BLOCK_FORMAT_H_
#define WEIR_EXECUTOR_BLOCKS_BLOCK_FORMAT_H_

#include <optional>
#include <string>
#include <string_view>

#include "weir/internal/bytes.h"
#include "weir/record.h"

namespace weir::executor {

// The topic and partition are left to the slice.
inline void AppendToBlock(const internal::RecordData& record, std::string& out) {
  const auto nullable = [](std::string_view bytes) {
    return bytes.data() == nullptr ? std::nullopt : std::optional(bytes);
  };
  internal::AppendZigzag(record.offset.value(), out);
  internal::AppendZigzag(record.timestamp_ms, out);
  internal::AppendNullable(nullable(record.key), out);
  internal::AppendNullable(nullable(record.value), out);
  internal::AppendSized(record.headers, out);
}

inline Record ReadFromBlock(const TopicPartition& source, internal::ByteReader& in) {
  // Braces evaluate from left to right.
  return Record(internal::RecordData{source.topic, source.partition, Offset(in.Zigzag()),
                                     in.Zigzag(), in.Nullable(), in.Nullable(), in.Sized()});
}

}  // namespace weir::executor

#endif  // WEIR_EXECUTOR_BLOCKS_BLOCK_FORMAT_H_
