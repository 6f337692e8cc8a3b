#include "api/cli/checkpoint_tools.h"

#include <unistd.h>

#include <optional>
#include <string>

#include "absl/strings/numbers.h"
#include "api/state/saved_state.h"
#include "common/file.h"
#include "common/log.h"
#include "common/status.h"
#include "common/storage/s3/bucket.h"
#include "driver/checkpoint/savepoint.h"
#include "driver/checkpoint_commands.h"

namespace weir {
namespace {

absl::Status PrintResult(std::string_view text) {
  return WriteAll(STDOUT_FILENO, text, "standard output");
}

absl::Status PrintCheckpoint(const std::string& folder) {
  WEIR_ASSIGN_OR_RETURN(const std::string json, driver::ShowCheckpoint(folder));
  return PrintResult(json);
}

std::optional<std::string> GivenFlag(const Invocation& call, const std::string& name) {
  const auto found = call.given.find(name);
  return found == call.given.end() ? std::nullopt : std::optional(found->second);
}

absl::StatusOr<bool> IsDryRun(const Invocation& call) {
  bool dry_run = false;
  if (absl::SimpleAtob(GivenFlag(call, "dry_run").value_or("false"), &dry_run)) return dry_run;
  return absl::InvalidArgumentError("--dry_run: expected true or false");
}

absl::Status EndChange(const Invocation& call, bool dry_run) {
  if (!dry_run) return PrintCheckpoint(call.settings.checkpoint);
  LogInfo("this was a dry run, and nothing has changed");
  return absl::OkStatus();
}

// The place that a command has besides --checkpoint.
absl::StatusOr<std::string> OtherPlace(const Invocation& call, const std::string& flag) {
  std::string place = GivenFlag(call, flag).value_or("");
  if (place.empty() || (place.find("://") != std::string::npos && !IsBucketUrl(place))) {
    return Error(Code::kInvalidArgument, "give --{}=DIR, a folder's path, or s3://BUCKET/PREFIX",
                 flag);
  }
  if (call.settings.checkpoint.empty()) return absl::InvalidArgumentError("give --checkpoint=DIR");
  return place;
}

}  // namespace

absl::Status CheckpointShow(const Invocation& call) {
  return PrintCheckpoint(call.settings.checkpoint);
}

absl::Status CheckpointReset(const Invocation& call) {
  WEIR_ASSIGN_OR_RETURN(const bool dry_run, IsDryRun(call));
  FlagValues flags = call.line.flags;
  flags.erase("start_offsets");  // They are checked against the checkpoint, not against inputs.
  flags.erase("until");
  WEIR_ASSIGN_OR_RETURN(JobDefinition job,
                        DefineJob(flags, [](Job& /*job*/) {}, call.dead_letters));
  job.settings.start_offsets = call.settings.start_offsets;
  WEIR_RETURN_IF_ERROR(driver::ResetCheckpoint(
      job,
      {.to_start = flags.contains("start"), .dry_run = dry_run, .count_keys = CountSavedKeys}));
  return EndChange(call, dry_run);
}

absl::Status CheckpointCopy(const Invocation& call) {
  WEIR_ASSIGN_OR_RETURN(const std::string to, OtherPlace(call, "to"));
  WEIR_RETURN_IF_ERROR(
      driver::CopyCheckpoint(call.settings.checkpoint, to, call.settings.lease, CountSavedKeys));
  return PrintCheckpoint(to);
}

absl::Status StateShow(const Invocation& call) {
  return ShowState({.checkpoint = call.settings.checkpoint,
                    .state = GivenFlag(call, "state").value_or(""),
                    .key = GivenFlag(call, "key")},
                   PrintResult);
}

absl::Status SavepointCreate(const Invocation& call) {
  WEIR_ASSIGN_OR_RETURN(const std::string savepoint, OtherPlace(call, "savepoint"));
  WEIR_RETURN_IF_ERROR(
      driver::CreateSavepoint(call.settings.checkpoint, savepoint, CountSavedKeys));
  return PrintCheckpoint(savepoint);
}

absl::Status SavepointRestore(const Invocation& call) {
  WEIR_ASSIGN_OR_RETURN(const std::string savepoint, OtherPlace(call, "savepoint"));
  WEIR_ASSIGN_OR_RETURN(const bool dry_run, IsDryRun(call));
  WEIR_RETURN_IF_ERROR(driver::RestoreSavepoint(
      savepoint, call.settings.checkpoint,
      {.lease = call.settings.lease, .dry_run = dry_run, .count_keys = CountSavedKeys}));
  return EndChange(call, dry_run);
}

}  // namespace weir
