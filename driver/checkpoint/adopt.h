// Joining what a checkpoint holds to the code that is about to run.

#ifndef WEIR_DRIVER_CHECKPOINT_ADOPT_H_
#define WEIR_DRIVER_CHECKPOINT_ADOPT_H_

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "common/topology.h"
#include "driver/checkpoint/checkpoint.h"
#include "driver/checkpoint/job_progress.h"

namespace weir::driver {

// `lanes` is the value of --lanes, if it is given.
proto::LogHead NewJob(const std::string& id, std::optional<int> lanes = std::nullopt);

// For a job with no checkpoint. It takes snapshots only of its two-phase outputs, to commit them.
proto::LogHead NewJobInMemory(const Topology& topology, proto::LogHead head);

// Returns the stored progress with this topology's lanes, outputs and states. Fails with
// FailedPrecondition if the change could lose or repeat rows, or lose or misread state.
absl::StatusOr<proto::LogHead> Adopt(const JobProgress& stored, const Topology& topology);

// Adopts what a new epoch has inherited, and stores the result. Unless --lanes is given, first
// makes the topology anew with the checkpoint's lanes.
absl::StatusOr<JobProgress> Resume(Checkpoint& checkpoint, bool lanes_given, Topology& topology);

}  // namespace weir::driver

#endif  // WEIR_DRIVER_CHECKPOINT_ADOPT_H_
