// The driver's calls to the job's two-phase outputs. Any thread may make them.

#ifndef WEIR_DRIVER_TWO_PHASE_OUTPUTS_H_
#define WEIR_DRIVER_TWO_PHASE_OUTPUTS_H_

#include <string>

#include "absl/status/statusor.h"
#include "common/job_definition.h"
#include "driver/scheduler/staged_commits.h"

namespace weir::driver {

// As Sink::Describe(). It also fails if the output has batches after `known`, the last snapshot's.
absl::StatusOr<std::string> DescribeTwoPhase(const Committer& sink, const OutputInfo& output,
                                             BatchId known);

// It may be called again after any failure.
absl::Status CommitStaged(const JobDefinition& job, const std::string& job_id,
                          const StagedRows& rows);

}  // namespace weir::driver

#endif  // WEIR_DRIVER_TWO_PHASE_OUTPUTS_H_
