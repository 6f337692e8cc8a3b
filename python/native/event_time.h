#ifndef WEIR_PYTHON_NATIVE_EVENT_TIME_H_
#define WEIR_PYTHON_NATIVE_EVENT_TIME_H_

#include <cstddef>
#include <cstdint>

#include "python/native/rows.h"

namespace weir::python {

// The row's time in that timestamp column, in milliseconds. Throws std::runtime_error on a null.
int64_t EventTimeOf(const Row& row, size_t column);

}  // namespace weir::python

#endif  // WEIR_PYTHON_NATIVE_EVENT_TIME_H_
