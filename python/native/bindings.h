// The parts of the module weir._native. python/weir/_native.pyi declares what they add.

#ifndef WEIR_PYTHON_NATIVE_BINDINGS_H_
#define WEIR_PYTHON_NATIVE_BINDINGS_H_

#include <nanobind/nanobind.h>

namespace weir::python {

void BindFormats(nanobind::module_& module);
void BindGraph(nanobind::module_& module);
void BindSinks(nanobind::module_& module);
void BindTwoPhase(nanobind::module_& module);
void BindEventTime(nanobind::module_& module);
void BindState(nanobind::module_& module);
void BindSql(nanobind::module_& module);
void BindProgram(nanobind::module_& module);
void BindTestKit(nanobind::module_& module);

}  // namespace weir::python

#endif  // WEIR_PYTHON_NATIVE_BINDINGS_H_
