#ifndef WEIR_TASK_ERROR_H_
#define WEIR_TASK_ERROR_H_

#include <stdexcept>

namespace weir {

// Throw this for a failure that is not the record's fault, such as a server that is away. It fails
// the task, whatever --on_bad_record says.
class TaskError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

namespace internal {

// For code that may spoil more than one record's result if it throws.
template <typename Fn>
void OrFailTask(const Fn& fn) {
  try {
    fn();
  } catch (const std::exception& exception) {
    throw TaskError(exception.what());
  }
}

}  // namespace internal
}  // namespace weir

#endif  // WEIR_TASK_ERROR_H_
