#include "driver/two_phase_outputs.h"

#include "common/status.h"

namespace weir::driver {
namespace {

absl::Status CheckNotAhead(const Committer& sink, const OutputInfo& output, BatchId known) {
  WEIR_ASSIGN_OR_RETURN(const BatchId committed, sink.CommittedBatch(output));
  if (committed <= known) return absl::OkStatus();
  return Error(
      Code::kDataLoss,
      "it has this job's rows up to batch {}, and the checkpoint knows only of batch {}, so "
      "that is an old copy; use the job's latest checkpoint, or to write those rows again, "
      "make a new job from this one with 'savepoint create' and 'savepoint restore'",
      committed, known);
}

}  // namespace

absl::StatusOr<std::string> DescribeTwoPhase(const Committer& sink, const OutputInfo& output,
                                             BatchId known) {
  WEIR_ASSIGN_OR_RETURN(std::string text, sink.Describe(output));
  WEIR_RETURN_IF_ERROR(CheckNotAhead(sink, output, known));
  return text;
}

absl::Status CommitStaged(const JobDefinition& job, const std::string& job_id,
                          const StagedRows& rows) {
  for (const Node& node : job.graph.nodes) {
    const auto staged = rows.outputs.find(node.name);
    if (node.committer() == nullptr || staged == rows.outputs.end()) continue;
    const OutputInfo output = job.Output(job_id, node.name);
    const absl::Status status = CatchExceptions([&] {
      // The check at start is left out if the output is away then.
      WEIR_RETURN_IF_ERROR(CheckNotAhead(*node.committer(), output, rows.batch));
      return node.committer()->Commit(output, rows.batch, staged->second);
    });
    WEIR_RETURN_IF_ERROR(Annotate(status, "output '" + node.name + "'"));
  }
  return absl::OkStatus();
}

}  // namespace weir::driver
