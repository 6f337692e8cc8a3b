#include "python/native/function.h"

#include <string>
#include <utility>

#include "weir/task_error.h"

namespace weir::python {
namespace {

class ThreadState {
 public:
  ThreadState() : before_(PyGILState_Ensure()), state_(PyEval_SaveThread()) {}
  ThreadState(const ThreadState&) = delete;
  ThreadState& operator=(const ThreadState&) = delete;
  ~ThreadState() {
    PyEval_RestoreThread(state_);
    // The release would clear what threading.local() holds. Python 3.11 then crashes if one of
    // those takes the GIL as it is destroyed, which DuckDB's objects do.
    PyDict_Clear(PyThreadState_GetDict());
    PyGILState_Release(before_);
  }

 private:
  PyGILState_STATE before_;
  PyThreadState* state_;
};

}  // namespace

void KeepThreadState() {
  if (PyGILState_GetThisThreadState() != nullptr) return;
  static thread_local const ThreadState kept;
}

Function Keep(nb::object function) {
  return {new nb::object(std::move(function)), [](const nb::object* kept) {
            const nb::gil_scoped_acquire lock;
            delete kept;
          }};
}

void BindErrors(nb::module_& module) {
  const nb::exception<TaskError> task(module, "TaskError");
  task.attr("__doc__") =
      "A failure that is no row's fault. It fails the task, whatever --on_bad_record says.";
  const nb::exception<OutageError> outage(module, "OutageError", task);
  outage.attr("__doc__") =
      "A server that the job needs is away. The task is tried again for as long as --outage_limit.";
  task.attr("__module__") = outage.attr("__module__") = "weir";
}

void ThrowAsTaskError(const nb::python_error& error) {
  const nb::module_ module = nb::module_::import_("weir._native");
  if (!error.matches(module.attr("TaskError"))) throw TaskError(error.what());
  const std::string message = nb::str(error.value()).c_str();
  if (error.matches(module.attr("OutageError"))) throw OutageError(message);
  throw TaskError(message);
}

}  // namespace weir::python
