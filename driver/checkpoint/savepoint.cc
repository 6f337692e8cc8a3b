#include "driver/checkpoint/savepoint.h"

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "common/blocks.h"
#include "common/file.h"
#include "common/hash.h"
#include "common/log.h"
#include "common/status.h"
#include "common/storage/checkpoint_storage.h"
#include "driver/checkpoint/consequences.h"
#include "driver/checkpoint/lease.h"
#include "driver/checkpoint/log_format.h"
#include "driver/checkpoint/log_stores.h"

namespace weir::driver {
namespace {

constexpr size_t kCopyBytes = 8 << 20;

// Takes back the unfinished batch, and forgets the outputs, whose markers go on without it.
proto::LogHead SavedHead(const JobProgress& progress) {
  proto::LogHead head = progress.ToLogHead();
  if (const proto::BatchPlan* plan = progress.unfinished()) {
    head.clear_unfinished();
    head.clear_received();
    progress.ForEachUncommitted([&head](const proto::Slice& slice) {
      if (slice.has_block()) *head.add_received() = slice;
    });
    head.set_clock_ms(plan->since_ms());
    head.clear_watermark_ms();
    if (plan->has_last_watermark_ms()) head.set_watermark_ms(plan->last_watermark_ms());
  }
  head.clear_output_layouts();
  head.clear_lanes_open();
  head.clear_runs();
  head.clear_markers();
  head.clear_accepted_outputs();
  return head;
}

// The lanes are still the current checkpoint's, so the next batch comes after any that they can
// hold. The plans to replay keep their numbers, which the job's functions may have seen.
void ContinueFrom(const JobProgress& progress, proto::LogHead& head) {
  const proto::LogHead current = progress.ToLogHead();
  const int64_t last_planned = current.committed_batch() + current.unfinished_size();
  // A two-phase output may hold all those batches, so its snapshot must not come before them.
  const auto is_two_phase = [](const auto& it) { return IsTwoPhase(it.second); };
  const bool stages = std::ranges::any_of(head.states(), is_two_phase) ||
                      std::ranges::any_of(current.states(), is_two_phase);
  const int64_t shift = std::max<int64_t>(
      last_planned - (stages ? head.snapshot_batch() : head.committed_batch()), 0);
  head.set_committed_batch(head.committed_batch() + shift);
  head.set_snapshot_batch(head.snapshot_batch() + shift);
  for (auto& [name, state] : *head.mutable_states()) {
    state.set_first_batch(state.first_batch() + shift);
  }
  // A partition that has appeared since would otherwise start at the group's commit, which is
  // later.
  const JobProgress saved(head);
  for (const auto& [id, position] : progress.positions()) {
    if (saved.positions().contains(id) || OffsetsOf(saved.positions(), id.input).empty()) continue;
    *head.add_positions()->mutable_source() = SourceOf(id);
  }
  head.set_lanes(current.lanes());
  head.set_folds_lanes(current.folds_lanes());
  head.set_lanes_open(current.lanes_open());
  *head.mutable_output_layouts() = current.output_layouts();
  *head.mutable_runs() = current.runs();
  *head.mutable_markers() = current.markers();
  *head.mutable_accepted_outputs() = current.accepted_outputs();
}

absl::Status VerifyFiles(const PinnedCheckpoint& pinned, const CountKeys& count_keys) {
  const JobProgress& progress = pinned.progress;
  for (const auto& [name, state] : std::map(progress.states().begin(), progress.states().end())) {
    WEIR_ASSIGN_OR_RETURN(const int64_t keys, count_keys(pinned, name));
    LogInfo("state '{}' has {} as of batch {}", name, Counted(keys, "key"),
            progress.snapshot_batch());
  }
  absl::Status status;
  proto::LogHead head = progress.ToLogHead();
  ForEachNeededSlice(head, [&](const proto::Slice& slice) {
    if (!slice.has_block() || !status.ok()) return;
    const std::string name = BlockName(slice.block());
    const absl::StatusOr<std::string> bytes = pinned.blocks->Get(name, slice.start(), slice.size());
    status = bytes.status();
    if (!bytes.ok() || Crc32c(*bytes) == slice.crc()) return;
    status = Error(Code::kDataLoss, "{} is damaged", pinned.blocks->Locate(name));
  });
  return status;
}

absl::Status CopyStoredFile(Storage& from, const std::string& name, Storage& to,
                            const std::string& new_name) {
  if (!IsBucketUrl(to.location())) WEIR_RETURN_IF_ERROR(to.Prepare());
  WEIR_RETURN_IF_ERROR(to.Delete(new_name));  // Left by a copy that was cut short.
  absl::StatusOr<std::string> part;
  uint64_t position = 0;
  WEIR_RETURN_IF_ERROR(to.PutIfAbsent(new_name, [&]() -> std::string_view {
    part = from.Get(name, position, kCopyBytes);
    if (!part.ok()) return {};
    position += part->size();
    return *part;
  }));
  return part.status();
}

// Names the copies for `epoch`, in which no driver runs. So they clash with no file of the
// checkpoint's, and later drivers delete them once they are not needed.
absl::Status CopyNeededFiles(const PinnedCheckpoint& from, const CheckpointStorage& to, Epoch epoch,
                             proto::LogHead& head) {
  int64_t files = 0;
  for (auto& [name, state] : *head.mutable_states()) {
    for (proto::StateFile& file : *state.mutable_files()) {
      const std::string new_name = fmt::format("state-{}-{}", epoch, ++files);
      WEIR_RETURN_IF_ERROR(CopyStoredFile(*from.state, file.name(), *to.state, new_name));
      file.set_name(new_name);
    }
  }
  std::map<std::string, proto::BlockId> blocks;
  ForEachNeededSlice(head, [&](proto::Slice& slice) {
    if (!slice.has_block()) return;
    const auto [block, is_new] = blocks.try_emplace(BlockName(slice.block()));
    if (is_new) {
      block->second.set_epoch(epoch.value());
      block->second.set_sequence(std::ssize(blocks));
    }
    *slice.mutable_block() = block->second;
  });
  for (const auto& [name, id] : blocks) {
    WEIR_RETURN_IF_ERROR(CopyStoredFile(*from.blocks, name, *to.blocks, BlockName(id)));
  }
  return absl::OkStatus();
}

// The mark comes last, so that a place has it only if it has all else.
absl::Status WriteSavepoint(const PinnedCheckpoint& pinned, const std::string& place) {
  WEIR_ASSIGN_OR_RETURN(const CheckpointStorage storage, CheckpointStorage::Open(place));
  WEIR_RETURN_IF_ERROR(storage.root->Prepare());
  proto::LogHead head = SavedHead(pinned.progress);
  WEIR_RETURN_IF_ERROR(CopyNeededFiles(pinned, storage, Epoch(), head));
  WEIR_RETURN_IF_ERROR(PutIfAbsent(*storage.root, NameOf(kLogPrefix, Epoch()), EncodeLog(head)));
  return PutIfAbsent(*storage.root, kSavepointMark, "");
}

absl::Status WriteSavepointFolder(const PinnedCheckpoint& pinned, Path folder) {
  if (!folder.has_filename()) folder = folder.parent_path();
  const Path draft = folder.native() + ".draft-" + RandomId();
  absl::Status status = WriteSavepoint(pinned, draft);
  if (status.ok()) status = RenameFile(draft, folder);
  if (status.ok()) return SyncFolder(folder / "..");
  RemoveFile(draft).IgnoreError();
  return status;
}

// A missing folder has none.
absl::StatusOr<std::vector<std::string>> NamesIn(const NamedCheckpoint& place) {
  absl::StatusOr<std::vector<std::string>> names = place.storage.root->List();
  return absl::IsNotFound(names.status()) ? std::vector<std::string>() : names;
}

// Empty if the place is missing or holds no checkpoint.
absl::StatusOr<std::optional<JobProgress>> ReadIfAny(LogStore& log) {
  const absl::Status usable = log.Observe().status();
  if (absl::IsNotFound(usable)) return std::nullopt;
  WEIR_RETURN_IF_ERROR(usable);
  return log.Read();
}

// Only the job itself may commit what it has staged, so this waits a moment for it to do so.
absl::StatusOr<PinnedCheckpoint> PinWithNothingStaged(const std::string& checkpoint) {
  for (int tries = 0; tries < 10; ++tries, absl::SleepFor(absl::Milliseconds(500))) {
    absl::StatusOr<PinnedCheckpoint> pinned = PinCheckpoint(checkpoint);
    if (!pinned.ok() || !pinned->progress.has_staged()) return pinned;
  }
  return absl::FailedPreconditionError(
      "the job is in the middle of a commit to a table; run it until that is done, and try again");
}

absl::Status RestoreAsNewJob(const PinnedCheckpoint& saved, const NamedCheckpoint& place,
                             const RestoreOptions& options) {
  LogWarning(
      "this makes a new job, which starts where job {} was after batch {} and does not shut that "
      "job out; an output that they share gets every result after that batch a second time",
      saved.progress.job_id(), saved.progress.committed_batch());
  if (options.dry_run) return absl::OkStatus();
  proto::LogHead head = SavedHead(saved.progress);
  head.set_job_id(RandomId());
  // The files come first, since the folder is a checkpoint as soon as it has a log.
  WEIR_RETURN_IF_ERROR(place.storage.root->Prepare());
  WEIR_RETURN_IF_ERROR(CopyNeededFiles(saved, place.storage, Epoch(), head));
  WEIR_ASSIGN_OR_RETURN(const auto lease, Lease::AcquireIfIdle(*place.log, head, options.lease));
  if (lease->checkpoint().inherited().job_id() == head.job_id()) return absl::OkStatus();
  return Error(Code::kAborted, "another job began in {} meanwhile; restore to an empty folder",
               place.log->location());
}

void WarnOfRestore(const JobProgress& before, const JobProgress& saved) {
  LogWarning(
      "positions and state go from batch {} to the savepoint's batch {}; only "
      "Kafka's records can be read again, and not those of a job's own Receiver",
      before.committed_batch(), saved.committed_batch());
  WarnOfMoves(before, saved);
  for (const auto& [name, state] : before.states()) {
    if (saved.states().contains(name)) continue;
    LogWarning("state '{}' is discarded, since the savepoint does not have it", name);
  }
  int64_t waiting = 0;
  before.ForEachUncommitted([&waiting](const proto::Slice& slice) {
    if (!IsFromKafka(slice.source())) waiting += slice.until() - slice.from();
  });
  if (waiting == 0) return;
  LogWarning(
      "the job's own receivers have stored {} that it has not processed; those that came after "
      "the savepoint are lost",
      Counted(waiting, "record"));
}

}  // namespace

absl::Status CreateSavepoint(const std::string& checkpoint, const std::string& savepoint,
                             const CountKeys& count_keys) {
  WEIR_ASSIGN_OR_RETURN(const NamedCheckpoint place, NamedCheckpoint::Open(savepoint));
  WEIR_ASSIGN_OR_RETURN(const std::vector<std::string> there, NamesIn(place));
  if (!there.empty()) {
    return Error(Code::kAlreadyExists, "{} is not empty; give each savepoint a folder of its own",
                 savepoint);
  }
  WEIR_ASSIGN_OR_RETURN(const PinnedCheckpoint pinned, PinWithNothingStaged(checkpoint));
  WEIR_RETURN_IF_ERROR(VerifyFiles(pinned, count_keys));
  WEIR_RETURN_IF_ERROR(place.storage.in_bucket() ? WriteSavepoint(pinned, savepoint)
                                                 : WriteSavepointFolder(pinned, savepoint));
  const JobProgress& progress = pinned.progress;
  LogInfo(
      "{} holds job {} as of batch {}; a job that starts from it needs Kafka's records from "
      "batch {} on",
      savepoint, progress.job_id(), progress.committed_batch(),
      progress.committed_batch().value() - progress.replays().size() + 1);
  return absl::OkStatus();
}

absl::Status RestoreSavepoint(const std::string& savepoint, const std::string& checkpoint,
                              const RestoreOptions& options) {
  WEIR_ASSIGN_OR_RETURN(const NamedCheckpoint source, NamedCheckpoint::Open(savepoint));
  WEIR_ASSIGN_OR_RETURN(const std::vector<std::string> names, source.storage.root->List());
  if (std::ranges::count(names, kSavepointMark) == 0) {
    return Error(Code::kInvalidArgument,
                 "{} has no file {}, so it is not a savepoint that this program can read; make one "
                 "with 'savepoint create'",
                 savepoint, kSavepointMark);
  }
  WEIR_ASSIGN_OR_RETURN(const PinnedCheckpoint saved, PinCheckpoint(savepoint));
  WEIR_ASSIGN_OR_RETURN(const NamedCheckpoint place, NamedCheckpoint::Open(checkpoint));
  WEIR_ASSIGN_OR_RETURN(const std::optional<JobProgress> current, ReadIfAny(*place.log));
  if (current && current->job_id() != saved.progress.job_id()) {
    return Error(Code::kFailedPrecondition,
                 "the savepoint is of job {}, and {} holds job {}; restore it to that job's "
                 "checkpoint, or to an empty folder",
                 saved.progress.job_id(), checkpoint, current->job_id());
  }
  WEIR_RETURN_IF_ERROR(
      Annotate(VerifyFiles(saved, options.count_keys), "cannot use the savepoint"));
  if (!current) return RestoreAsNewJob(saved, place, options);
  if (options.dry_run) {
    WarnOfRestore(*current, saved.progress);
    return absl::OkStatus();
  }
  WEIR_ASSIGN_OR_RETURN(const auto lease, Lease::AcquireIfIdle(*place.log, {}, options.lease));
  Checkpoint& target = lease->checkpoint();
  WarnOfRestore(target.inherited(), saved.progress);
  proto::LogHead head = SavedHead(saved.progress);
  ContinueFrom(target.inherited(), head);
  WEIR_RETURN_IF_ERROR(CopyNeededFiles(saved, place.storage, target.epoch(), head));
  return target.Rewrite(head);
}

absl::Status CopyCheckpoint(const std::string& from, const std::string& to, absl::Duration lease,
                            const CountKeys& count_keys) {
  WEIR_ASSIGN_OR_RETURN(const NamedCheckpoint source, NamedCheckpoint::Open(from));
  WEIR_ASSIGN_OR_RETURN(const NamedCheckpoint target, NamedCheckpoint::Open(to));
  WEIR_RETURN_IF_ERROR(source.Read().status());
  WEIR_ASSIGN_OR_RETURN(const std::optional<JobProgress> there, ReadIfAny(*target.log));
  if (there) {
    return Error(Code::kAlreadyExists, "{} holds job {}; copy to a place that is empty", to,
                 there->job_id());
  }
  WEIR_RETURN_IF_ERROR(target.storage.root->Prepare());
  WEIR_ASSIGN_OR_RETURN(const auto held, Lease::AcquireIfIdle(*source.log, {}, lease));
  WEIR_ASSIGN_OR_RETURN(const PinnedCheckpoint pinned, PinCheckpoint(from));
  WEIR_RETURN_IF_ERROR(VerifyFiles(pinned, count_keys));
  // The files come first, and keep their names: the plan of an unfinished batch must not change.
  for (const auto& [files, place] : {std::pair(pinned.state.get(), target.storage.state.get()),
                                     std::pair(pinned.blocks.get(), target.storage.blocks.get())}) {
    WEIR_ASSIGN_OR_RETURN(const std::vector<std::string> names, files->List());
    for (const std::string& name : names)
      WEIR_RETURN_IF_ERROR(CopyStoredFile(*files, name, *place, name));
  }
  WEIR_RETURN_IF_ERROR(held->checkpoint().CheckStillInCharge());
  WEIR_RETURN_IF_ERROR(target.log->Create(held->checkpoint().epoch(), pinned.progress.ToLogHead()));
  LogWarning("both places now hold job {}; start it with --checkpoint={}, and never again from {}",
             pinned.progress.job_id(), to, from);
  return absl::OkStatus();
}

}  // namespace weir::driver
