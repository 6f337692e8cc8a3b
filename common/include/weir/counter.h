#ifndef WEIR_COUNTER_H_
#define WEIR_COUNTER_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "weir/task_error.h"

namespace weir {

namespace internal {

// Those of the task that this thread is running.
inline thread_local std::span<int64_t> task_counters;

}  // namespace internal

// A number that the job's functions add to, from Job::NewCounter(). Copy it into them. Each batch's
// sum is in its BatchReport, and the total on the page and among the driver's metrics. A task that
// runs more than once counts once.
class Counter {
 public:
  // For Weir's own use.
  explicit Counter(size_t index) : index_(index) {}

  // Costs one addition. Throws TaskError if `amount` is negative, or if the calling thread is not
  // running a task, as a Receiver's or a listener's is not.
  void Add(int64_t amount = 1) const {
    if (amount < 0 || index_ >= internal::task_counters.size()) [[unlikely]] {
      throw TaskError("a Counter only goes up, and only in a function that a task calls");
    }
    internal::task_counters[index_] += amount;
  }

 private:
  size_t index_;
};

}  // namespace weir

#endif  // WEIR_COUNTER_H_
