// The commands that look at a checkpoint or change it, and run no job.

#ifndef WEIR_API_CLI_CHECKPOINT_TOOLS_H_
#define WEIR_API_CLI_CHECKPOINT_TOOLS_H_

#include "absl/status/status.h"
#include "api/cli/invocation.h"

namespace weir {

absl::Status CheckpointShow(const Invocation& call);
absl::Status CheckpointReset(const Invocation& call);
absl::Status CheckpointCopy(const Invocation& call);
absl::Status StateShow(const Invocation& call);
absl::Status SavepointCreate(const Invocation& call);
absl::Status SavepointRestore(const Invocation& call);

}  // namespace weir

#endif  // WEIR_API_CLI_CHECKPOINT_TOOLS_H_
