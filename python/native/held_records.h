#ifndef WEIR_PYTHON_NATIVE_HELD_RECORDS_H_
#define WEIR_PYTHON_NATIVE_HELD_RECORDS_H_

#include <algorithm>
#include <cstddef>
#include <deque>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "weir/record.h"

namespace weir::python {

// The records of the rows that have not been emitted yet, in case one of them turns out bad. For
// one thread.
class HeldRecords {
 public:
  void Add(const Record& record, bool with_contents) {
    if (topics_.empty() || topics_.back() != record.topic()) topics_.emplace_back(record.topic());
    internal::RecordData data{.topic = topics_.back(),
                              .partition = record.partition(),
                              .offset = record.offset(),
                              .timestamp_ms = record.timestamp_ms(),
                              .key = {},
                              .value = {},
                              .headers = {}};
    if (with_contents) {
      data.key = Copy(record.key());
      data.value = Copy(record.value());
      data.headers = Copy(record.internal_data().headers);
    }
    records_.emplace_back(data);
  }

  size_t size() const { return records_.size(); }

  // Valid until the next call of another method.
  std::span<const Record* const> All() {
    pointers_.clear();
    for (const Record& record : records_) pointers_.push_back(&record);
    return pointers_;
  }

  void Clear() {
    records_.clear();
    blocks_.clear();
    topics_.clear();
  }

 private:
  std::string_view Copy(std::string_view bytes) {
    constexpr size_t kBlockBytes = 64 << 10;
    if (bytes.data() == nullptr) return bytes;
    if (blocks_.empty() || blocks_.back().capacity() - blocks_.back().size() < bytes.size()) {
      blocks_.emplace_back().reserve(std::max(kBlockBytes, bytes.size()));
    }
    const size_t start = blocks_.back().size();
    return std::string_view(blocks_.back().append(bytes)).substr(start);
  }

  std::vector<Record> records_;
  std::vector<const Record*> pointers_;
  std::deque<std::string> blocks_;
  std::deque<std::string> topics_;
};

}  // namespace weir::python

#endif  // WEIR_PYTHON_NATIVE_HELD_RECORDS_H_
