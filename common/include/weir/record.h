// A Kafka record as a job sees it.

#ifndef WEIR_RECORD_H_
#define WEIR_RECORD_H_

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "weir/ids.h"

namespace weir {

namespace internal {

// A null key or value is a view whose data() is null.
struct RecordData {
  std::string_view topic;
  PartitionId partition;
  Offset offset;
  int64_t timestamp_ms = -1;
  std::string_view key;
  std::string_view value;
  std::string_view headers;  // Kafka's encoding of each header in turn, without the count.
};

}  // namespace internal

struct Header {
  std::string_view name;
  std::optional<std::string_view> value;
};

// A view into a buffer that Weir owns. The record, and every view taken from it, is valid until
// the function that received it returns. It can be emitted or returned to the next operator, but
// to keep any of it, copy that part into a std::string. Records are not copyable for that reason.
class Record {
 public:
  Record() = default;
  explicit Record(const internal::RecordData& data) : data_(data) {}
  Record(const Record&) = delete;
  Record& operator=(const Record&) = delete;
  Record(Record&&) = default;
  Record& operator=(Record&&) = default;
  ~Record() = default;

  // A null key or value reads as empty; has_key() and has_value() tell the two apart.
  std::string_view key() const { return data_.key; }
  std::string_view value() const { return data_.value; }
  bool has_key() const { return data_.key.data() != nullptr; }
  bool has_value() const { return data_.value.data() != nullptr; }

  // In their order, repeated names included. Decoded on each call.
  std::vector<Header> headers() const;

  std::string_view topic() const { return data_.topic; }
  PartitionId partition() const { return data_.partition; }
  Offset offset() const { return data_.offset; }

  // Milliseconds since the Unix epoch, or -1 if the producer gave none.
  int64_t timestamp_ms() const { return data_.timestamp_ms; }

  // For Weir's own use.
  const internal::RecordData& internal_data() const { return data_; }

 private:
  internal::RecordData data_;
};

}  // namespace weir

#endif  // WEIR_RECORD_H_
