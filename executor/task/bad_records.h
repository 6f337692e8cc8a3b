#ifndef WEIR_EXECUTOR_TASK_BAD_RECORDS_H_
#define WEIR_EXECUTOR_TASK_BAD_RECORDS_H_

#include <cstdint>
#include <span>
#include <string>
#include <utility>

#include "absl/container/btree_set.h"
#include "absl/status/status.h"
#include "executor/task/dead_letter.h"
#include "executor/task/policies.h"
#include "weir/internal/graph.h"
#include "weir/record.h"

namespace weir::executor {

// Applies --on_bad_record to the records of one task. For one thread.
class BadRecords {
 public:
  // A record, and which of the task's slices it is in.
  struct Origin {
    int slice = 0;
    internal::RecordData record;
  };

  // `policies` and the operators, which take Records, must outlive it.
  BadRecords(const TaskPolicies& policies, std::span<internal::Operator* const> dead_letters)
      : policies_(policies),
        max_bytes_(static_cast<size_t>(policies.max_record_mb) << 20),
        letters_(dead_letters, policies.max_letter_bytes) {}

  bool TooLarge(const Record& record) const { return SizeOf(record.internal_data()) > max_bytes_; }
  absl::Status SizeError(const Record& record) const;

  // Counts the record and sends its dead letter, once. Returns an error if the task must fail.
  absl::Status Reject(const Origin& origin, const absl::Status& why);

  int64_t CountIn(int slice) const;
  // Where the first one is, and what is wrong with it. Empty if none was left out.
  const std::string& first() const { return first_; }

 private:
  const TaskPolicies& policies_;
  const size_t max_bytes_;
  DeadLetters letters_;
  absl::btree_set<std::pair<int, Offset>> rejected_;
  std::string first_;
};

}  // namespace weir::executor

#endif  // WEIR_EXECUTOR_TASK_BAD_RECORDS_H_
