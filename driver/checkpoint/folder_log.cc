// The log in a folder: one file, to which each entry is appended. A driver acts on an entry only
// after syncing it and then seeing no later lease. It holds a lock on its own lease, which shows at
// once when its process has died.

#include <algorithm>
#include <utility>
#include <vector>

#include "common/hash.h"
#include "common/status.h"
#include "driver/checkpoint/log_format.h"
#include "driver/checkpoint/log_stores.h"

namespace weir::driver {
namespace {

constexpr std::string_view kDraftPrefix = "draft-";
// On SMB a lock keeps all others from reading the file, and its time of change may lag. So a holder
// beats in this file too, which nobody locks, and a standby only looks at the lease from outside.
constexpr std::string_view kHeartbeatPrefix = "heartbeat-";
constexpr size_t kMinRoom = 256 << 10;

class FolderCheckpoint final : public Checkpoint {
 public:
  FolderCheckpoint(Folder& folder, Epoch epoch) : Checkpoint(epoch), folder_(folder) {}

  absl::Status Claim() {
    const absl::Status created = folder_.Create(NameOf(kLeasePrefix, epoch_)).status();
    if (absl::IsAlreadyExists(created)) return absl::AbortedError("another driver was quicker");
    WEIR_RETURN_IF_ERROR(Confirm(created.ok() ? folder_.Sync() : created));
    WEIR_RETURN_IF_ERROR(RemoveBefore(epoch_, kLeasePrefix));
    WEIR_RETURN_IF_ERROR(RemoveBefore(epoch_, kDraftPrefix));
    WEIR_ASSIGN_OR_RETURN(std::optional<JobProgress> progress, ReadLogFile(folder_));
    if (!progress) return Damaged(folder_.location(), "its files have been removed");
    inherited_ = *std::move(progress);
    return absl::OkStatus();
  }

  absl::Status Rewrite(const proto::LogHead& head) override {
    WEIR_RETURN_IF_ERROR(Confirm(WriteLog(head)));
    return RemoveBefore(epoch_, kLogPrefix);
  }

  absl::Status Append(const JobProgress& before, const proto::LogEntry& entry) override {
    if (room_ == 0) WEIR_RETURN_IF_ERROR(Rewrite(before.ToLogHead()));
    const std::string bytes = EncodeEntry(entry);
    room_ -= std::min(room_, bytes.size());
    const absl::Status written = log_->Append(bytes);
    return Confirm(written.ok() ? log_->Sync() : written);
  }

  absl::Status CheckStillInCharge() override { return CheckLatest(folder_, epoch_); }

  absl::Status BeginBeats() override {
    auto locked = folder_.Lock(NameOf(kLeasePrefix, epoch_));
    // A successor may have removed the file already.
    if (!locked.ok()) WEIR_RETURN_IF_ERROR(CheckStillInCharge());
    WEIR_ASSIGN_OR_RETURN(locked_, std::move(locked));
    WEIR_RETURN_IF_ERROR(RemoveBefore(epoch_ + 1, kHeartbeatPrefix));
    WEIR_ASSIGN_OR_RETURN(unlocked_, folder_.Create(NameOf(kHeartbeatPrefix, epoch_)));
    Beat();
    return absl::OkStatus();
  }

  void Beat() override {
    const std::string text = fmt::format("{:019}\n", beats_++);
    for (WritableFile* file : {locked_.get(), unlocked_.get()}) {
      if (file->Overwrite(text).ok()) file->Sync().IgnoreError();
    }
  }

 private:
  absl::Status WriteLog(const proto::LogHead& head) {
    const std::string draft = NameOf(kDraftPrefix, epoch_) + "-" + RandomId();
    const std::string bytes = EncodeLog(head);
    room_ = std::max(kMinRoom, 8 * bytes.size());
    WEIR_ASSIGN_OR_RETURN(log_, folder_.Create(draft));
    WEIR_RETURN_IF_ERROR(log_->Append(bytes));
    WEIR_RETURN_IF_ERROR(log_->Sync());
    WEIR_RETURN_IF_ERROR(folder_.Rename(draft, NameOf(kLogPrefix, epoch_)));
    return folder_.Sync();
  }

  // Being replaced also explains a failed write, since a successor removes this epoch's files.
  absl::Status Confirm(const absl::Status& write) {
    absl::Status charge = CheckStillInCharge();
    return write.ok() || absl::IsAborted(charge) ? charge : CannotWrite(write);
  }

  absl::Status RemoveBefore(Epoch epoch, std::string_view prefix) {
    WEIR_ASSIGN_OR_RETURN(const std::vector<std::string> names, folder_.List());
    for (const std::string& name : names) {
      // Only a draft has more after its number.
      const size_t size = prefix == kDraftPrefix ? NameOf(prefix, epoch).size() : name.size();
      if (EpochOf(prefix, name.substr(0, size)).value_or(epoch) < epoch)
        WEIR_RETURN_IF_ERROR(folder_.Delete(name));
    }
    return absl::OkStatus();
  }

  Folder& folder_;
  std::unique_ptr<WritableFile> log_;
  size_t room_ = 0;  // What may be appended before the log is rewritten.
  std::unique_ptr<WritableFile> locked_;
  std::unique_ptr<WritableFile> unlocked_;
  int64_t beats_ = 0;
};

class FolderStore final : public LogStore {
 public:
  explicit FolderStore(Folder& folder) : folder_(folder) {}

  std::string location() const override { return folder_.location(); }
  Pace PaceFor(absl::Duration lease) const override { return {lease / 10, absl::Milliseconds(25)}; }

  absl::StatusOr<Holder> Observe() override {
    constexpr size_t kMaxBeatBytes = 64;
    WEIR_ASSIGN_OR_RETURN(const std::vector<std::string> names, folder_.List());
    WEIR_ASSIGN_OR_RETURN(const Epoch epoch, LatestEpoch(folder_, names));
    const absl::StatusOr<Folder::LockState> lease = folder_.Examine(NameOf(kLeasePrefix, epoch));
    if (!absl::IsNotFound(lease.status())) WEIR_RETURN_IF_ERROR(lease.status());
    if (!lease.ok() || lease->abandoned) return Holder{epoch, std::nullopt};
    // A driver that writes format 1 beats only in its lease.
    const auto beat = folder_.Get(NameOf(kHeartbeatPrefix, epoch), 0, kMaxBeatBytes);
    if (!absl::IsNotFound(beat.status())) WEIR_RETURN_IF_ERROR(beat.status());
    return Holder{epoch, lease->version + " " + beat.value_or("")};
  }

  absl::StatusOr<std::optional<JobProgress>> Read() override { return ReadLogFile(folder_); }

  absl::Status Create(Epoch epoch, const proto::LogHead& head) override {
    return FolderCheckpoint(folder_, epoch).Rewrite(head);
  }

  absl::StatusOr<std::unique_ptr<Checkpoint>> Claim(Epoch latest,
                                                    const proto::LogHead& fresh) override {
    // A log comes before any lease, so a lease without one always means that the log was lost.
    if (latest == Epoch()) {
      WEIR_ASSIGN_OR_RETURN(const std::optional<JobProgress> stored, Read());
      if (!stored) WEIR_RETURN_IF_ERROR(Create(latest, fresh));
    }
    auto checkpoint = std::make_unique<FolderCheckpoint>(folder_, latest + 1);
    WEIR_RETURN_IF_ERROR(checkpoint->Claim());
    return checkpoint;
  }

 private:
  Folder& folder_;
};

}  // namespace

std::unique_ptr<LogStore> FolderLog(Folder& folder) {
  return std::make_unique<FolderStore>(folder);
}

}  // namespace weir::driver
