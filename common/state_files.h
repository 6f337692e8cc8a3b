// What the driver and the executors must agree on about snapshots of state.

#ifndef WEIR_COMMON_STATE_FILES_H_
#define WEIR_COMMON_STATE_FILES_H_

#include "common/file.h"

namespace weir {

// Executors write the files, under names that the driver gives. Only the driver removes any.
inline Path StateFolderOf(const Path& checkpoint) { return checkpoint / "state"; }

}  // namespace weir

#endif  // WEIR_COMMON_STATE_FILES_H_
