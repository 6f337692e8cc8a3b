#include "python/native/bindings.h"
#include "python/native/function.h"

NB_MODULE(_native, module) {
  nanobind::set_leak_warnings(false);  // A job's flags last until the process ends.
  weir::python::BindErrors(module);
  weir::python::BindFormats(module);
  weir::python::BindGraph(module);
  weir::python::BindSinks(module);
  weir::python::BindTwoPhase(module);
  weir::python::BindEventTime(module);
  weir::python::BindState(module);
  weir::python::BindSql(module);
  weir::python::BindProgram(module);
  weir::python::BindTestKit(module);
}
