#ifndef WEIR_EXECUTOR_TASK_BAD_ROWS_H_
#define WEIR_EXECUTOR_TASK_BAD_ROWS_H_

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "common/topology.h"
#include "executor/task/dead_letter.h"
#include "executor/task/policies.h"

namespace weir::executor {

// A row for a message: in quotes, escaped, and cut short if it is long.
std::string Excerpt(std::string_view row);

// Applies --on_bad_row to the rows of one task. For one thread.
class BadRowPolicy {
 public:
  // The references and the operators, which take Records, must outlive it.
  BadRowPolicy(const TaskPolicies& policies, const Topology& topology, const Stage& stage,
               BatchId batch, std::span<internal::Operator* const> dead_letters)
      : policies_(policies),
        topology_(topology),
        stage_(stage),
        batch_(batch),
        letters_(dead_letters, policies.max_letter_bytes) {}

  // Counts a row that failed at or after the node, and sends its dead letter. Returns an error if
  // the task must fail.
  absl::Status Reject(NodeId node, const internal::RowText& row, std::string_view why);

  // Logs the count and the first row. Call it before any lane commits.
  void Announce() const;

  int64_t count() const { return count_; }
  const std::string& first() const { return first_; }  // Empty if there was none.

 private:
  const TaskPolicies& policies_;
  const Topology& topology_;
  const Stage& stage_;
  const BatchId batch_;
  DeadLetters letters_;
  int64_t count_ = 0;
  std::string first_;
  bool refused_ = false;  // By an output, which a replay may not ask again.
};

}  // namespace weir::executor

#endif  // WEIR_EXECUTOR_TASK_BAD_ROWS_H_
