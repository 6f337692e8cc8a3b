#include "weir/internal/codec.h"

namespace weir::internal {

void Codec<Record>::Encode(const Record& record, std::string& out) {
  AppendSized(record.topic(), out);
  AppendZigzag(record.partition().value(), out);
  AppendZigzag(record.offset().value(), out);
  AppendZigzag(record.timestamp_ms(), out);
  AppendNullable(record.has_key() ? std::optional(record.key()) : std::nullopt, out);
  AppendNullable(record.has_value() ? std::optional(record.value()) : std::nullopt, out);
  AppendSized(record.internal_data().headers, out);
}

Record Codec<Record>::Decode(ByteReader& in) {
  // Braces evaluate from left to right.
  return Record(RecordData{in.Sized(), PartitionId(static_cast<int32_t>(in.Zigzag())),
                           Offset(in.Zigzag()), in.Zigzag(), in.Nullable(), in.Nullable(),
                           in.Sized()});
}

}  // namespace weir::internal
