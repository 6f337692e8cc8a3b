// Copies of a checkpoint. A savepoint is one that never changes; docs/formats.md describes its
// files.

#ifndef WEIR_DRIVER_CHECKPOINT_SAVEPOINT_H_
#define WEIR_DRIVER_CHECKPOINT_SAVEPOINT_H_

#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "driver/checkpoint/pinned_checkpoint.h"

namespace weir::driver {

// Copies the checkpoint as of its last committed batch. A driver may be running. The savepoint's
// folder must be missing or empty, and appears whole or not at all.
absl::Status CreateSavepoint(const std::string& checkpoint, const std::string& savepoint,
                             const CountKeys& count_keys);

struct RestoreOptions {
  absl::Duration lease;
  bool dry_run = false;  // It only warns, and a driver may be running.
  CountKeys count_keys;
};

// Gives the checkpoint the savepoint's positions and state, and first logs what will be repeated.
// No lane's marker can be ahead of the result: the job's own checkpoint goes on counting batches
// from where it was, and an empty folder becomes a new job with lanes of its own. Fails, and
// changes nothing, if a driver is running, the checkpoint is another job's, or the savepoint is
// damaged.
absl::Status RestoreSavepoint(const std::string& savepoint, const std::string& checkpoint,
                              const RestoreOptions& options);

// Copies all that a checkpoint holds to an empty place, where the same job can go on with no row
// lost or repeated. Fails if a driver is running.
absl::Status CopyCheckpoint(const std::string& from, const std::string& to, absl::Duration lease,
                            const CountKeys& count_keys);

}  // namespace weir::driver

#endif  // WEIR_DRIVER_CHECKPOINT_SAVEPOINT_H_
