#ifndef WEIR_EXECUTOR_BAD_RECORDS_H_
#define WEIR_EXECUTOR_BAD_RECORDS_H_

#include <cstdint>
#include <optional>
#include <span>

#include "absl/status/status.h"
#include "common/settings.h"
#include "weir/internal/graph.h"
#include "weir/record.h"

namespace weir::executor {

// Applies --on_bad_record to the records of one slice. For one thread.
class BadRecords {
 public:
  // `settings` and the operators, which take Records, must outlive it.
  BadRecords(const Settings& settings, std::span<internal::Operator* const> dead_letters)
      : settings_(settings),
        max_bytes_(static_cast<size_t>(settings.max_record_mb) << 20),
        dead_letters_(dead_letters) {}

  bool TooLarge(const Record& record) const { return SizeOf(record) > max_bytes_; }
  absl::Status SizeError(const Record& record) const;

  // Counts the record and sends its dead letter, once. Returns an error if the task must fail.
  absl::Status Reject(const Record& record, const absl::Status& why);

  int64_t count() const { return count_; }

 private:
  static size_t SizeOf(const Record& record) {
    return record.key().size() + record.value().size() + record.internal_data().headers.size();
  }

  const Settings& settings_;
  const size_t max_bytes_;
  const internal::Downstream<Record> dead_letters_;
  std::optional<Offset> last_;
  bool sending_ = false;
  int64_t count_ = 0;
};

}  // namespace weir::executor

#endif  // WEIR_EXECUTOR_BAD_RECORDS_H_
