// The log in a bucket. A driver puts each part only if it is absent. A successor seals the old
// epoch by putting the part that its driver would put next, and the seal is kept. So a put that
// succeeds shows that the driver is still in charge, and an entry costs one request.

#include <algorithm>
#include <atomic>
#include <utility>
#include <vector>

#include "common/status.h"
#include "driver/checkpoint/log_format.h"
#include "driver/checkpoint/log_parts.h"
#include "driver/checkpoint/log_stores.h"

namespace weir::driver {
namespace {

constexpr std::string_view kReleasedPrefix = "released-";
// A driver that was frozen through more takeovers than this finds its seal gone. So one that has
// not seen its lease for a while looks at that before it trusts a put.
constexpr int64_t kSealsKept = 100;
constexpr absl::Duration kLongestUnseen = absl::Seconds(30);

std::string BeatName(Epoch epoch, int64_t beat) {
  return fmt::format("beat-{:010}-{}", epoch.value(), beat);
}

// Of a lease, a beat or a release.
std::optional<Epoch> OwnerOf(const std::string& name) {
  const std::vector<int64_t> beat = NumbersInName(name, "beat");
  if (beat.size() == 2) return Epoch(beat.front());
  return std::max(EpochOf(kLeasePrefix, name), EpochOf(kReleasedPrefix, name));
}

class BucketCheckpoint final : public Checkpoint {
 public:
  BucketCheckpoint(Storage& root, Storage& parts, Epoch epoch)
      : Checkpoint(epoch), root_(root), parts_(parts) {}

  absl::Status Claim() {
    const absl::Status created = PutIfAbsent(root_, NameOf(kLeasePrefix, epoch_), "");
    if (absl::IsAlreadyExists(created)) return absl::AbortedError("another driver was quicker");
    if (!created.ok()) return CannotWrite(created);
    WEIR_RETURN_IF_ERROR(CheckStillInCharge());
    absl::StatusOr<JobProgress> progress = SealAndRead();
    // A successor of this driver may have deleted what it was reading.
    if (!progress.ok()) WEIR_RETURN_IF_ERROR(CheckStillInCharge());
    if (absl::IsNotFound(progress.status()))
      return Damaged(root_.location(), ToText(progress.status()));
    WEIR_ASSIGN_OR_RETURN(inherited_, std::move(progress));
    return absl::OkStatus();
  }

  // No successor has sealed an epoch that had no part yet.
  absl::Status Rewrite(const proto::LogHead& head) override {
    WEIR_RETURN_IF_ERROR(Put({PartKind::kHead, EncodeLog(head)}));
    return CheckStillInCharge();
  }

  absl::Status Append(const JobProgress& before, const proto::LogEntry& entry) override {
    if (next_ - head_ < kPartsOfHead) return Put({PartKind::kEntries, held_ + EncodeEntry(entry)});
    return Put({PartKind::kHead, EncodeLog(before.ToLogHead()) + EncodeEntry(entry)});
  }

  bool Hold(const proto::LogEntry& entry) override {
    held_ += EncodeEntry(entry);
    return true;
  }

  absl::Status Flush() override { return Put({PartKind::kEntries, held_}); }

  std::function<absl::Status()> TakeTidying() override {
    if (std::exchange(tidied_, head_) == head_) return nullptr;
    return [this, head = PartId{epoch_, head_}] { return DeleteBefore(head); };
  }

  absl::Status CheckStillInCharge() override {
    const absl::Time start = absl::Now();
    absl::Status charge = CheckLatest(root_, epoch_);
    if (charge.ok()) seen_ms_ = absl::ToUnixMillis(start);
    if (absl::IsAborted(charge)) replaced_ = true;
    return charge;
  }

  absl::Status KnownCharge() override { return replaced_ ? TakenOver(root_) : absl::OkStatus(); }

  absl::Status BeginBeats() override { return absl::OkStatus(); }

  void Beat() override {
    if (!CheckStillInCharge().ok() || !PutIfAbsent(root_, BeatName(epoch_, ++beats_), "").ok())
      return;
    // Those that a failure or a late put has left go with the next tidying.
    root_.Delete(BeatName(epoch_, beats_ - 1)).IgnoreError();
  }

  void Release() override {
    if (!replaced_) PutIfAbsent(root_, NameOf(kReleasedPrefix, epoch_), "").IgnoreError();
  }

 private:
  // The old driver may still be putting parts, until it loses one of these races.
  absl::StatusOr<JobProgress> SealAndRead() {
    WEIR_ASSIGN_OR_RETURN(const std::vector<PartId> ids, ListParts(parts_));
    if (ids.empty()) return absl::NotFoundError("it has been used, but its log is missing");
    if (ids.back().epoch >= epoch_) return TakenOver(root_);
    for (PartId last = ids.back();; ++last.number) {
      WEIR_ASSIGN_OR_RETURN(const LogPart part, GetPart(parts_, last));
      if (part.kind == PartKind::kSeal) return ReadParts(parts_, last);
      const absl::Status sealed = PutPart(parts_, {last.epoch, last.number + 1}, {});
      if (sealed.ok()) return ReadParts(parts_, last);
      if (!absl::IsAlreadyExists(sealed)) return CannotWrite(sealed);
    }
  }

  absl::Status Put(const LogPart& part) {
    const absl::Status put = PutPart(parts_, {epoch_, next_}, part);
    if (absl::IsAlreadyExists(put)) replaced_ = true;
    WEIR_RETURN_IF_ERROR(KnownCharge());
    if (!put.ok()) return CannotWrite(put);
    if (part.kind == PartKind::kHead) head_ = next_;
    ++next_;
    held_.clear();
    // The system's clock, since a steady one may stand still while a machine is paused.
    const absl::Duration unseen = absl::AbsDuration(absl::Now() - absl::FromUnixMillis(seen_ms_));
    return unseen < kLongestUnseen ? absl::OkStatus() : CheckStillInCharge();
  }

  // A successor lists the parts only after it has put its lease. So unless that is seen here, it
  // finds `head`, and seals no place before it.
  absl::Status DeleteBefore(PartId head) {
    WEIR_RETURN_IF_ERROR(CheckStillInCharge());
    WEIR_ASSIGN_OR_RETURN(const std::vector<PartId> ids, ListParts(parts_));
    for (auto id = ids.begin(); id != ids.end() && *id < head; ++id) {
      const bool is_seal = id->epoch < epoch_ && (id + 1 == ids.end() || id[1].epoch != id->epoch);
      if (is_seal && epoch_ - id->epoch <= kSealsKept) continue;
      WEIR_RETURN_IF_ERROR(parts_.Delete(id->name()));
    }
    return Trim(root_, [this, newest = beats_.load()](const std::string& name) {
      const std::vector<int64_t> beat = NumbersInName(name, "beat");
      const Epoch owner = OwnerOf(name).value_or(epoch_ + 1);
      return owner > epoch_ || (owner == epoch_ && (beat.size() != 2 || beat[1] >= newest - 1));
    });
  }

  Storage& root_;
  Storage& parts_;
  int64_t next_ = 0;     // The number of the next part.
  int64_t head_ = 0;     // That of the last head.
  int64_t tidied_ = -1;  // That of the last head that a tidying has been made for.
  std::string held_;
  std::atomic<int64_t> beats_ = 0;
  std::atomic<int64_t> seen_ms_ = 0;  // When its lease was last seen to be the latest.
  std::atomic<bool> replaced_ = false;
};

class BucketStore final : public LogStore {
 public:
  BucketStore(Storage& root, Storage& parts) : root_(root), parts_(parts) {}

  std::string location() const override { return root_.location(); }
  // Each request costs money.
  Pace PaceFor(absl::Duration lease) const override { return {lease / 3, lease / 5}; }

  absl::StatusOr<Holder> Observe() override {
    WEIR_ASSIGN_OR_RETURN(std::vector<std::string> names, root_.List());
    WEIR_ASSIGN_OR_RETURN(const Epoch epoch, LatestEpoch(root_, names));
    WEIR_RETURN_IF_ERROR(RefuseAFoldersFiles(names));
    if (epoch == Epoch() || Highest(kReleasedPrefix, names) == epoch) return Holder{epoch, {}};
    int64_t beats = 0;
    for (const std::string& name : names) {
      const std::vector<int64_t> beat = NumbersInName(name, "beat");
      if (beat.size() == 2 && Epoch(beat[0]) == epoch) beats = std::max(beats, beat[1]);
    }
    return Holder{epoch, std::to_string(beats)};
  }

  absl::StatusOr<std::optional<JobProgress>> Read() override {
    WEIR_ASSIGN_OR_RETURN(const std::vector<std::string> names, root_.List());
    if (std::ranges::count(names, kSavepointMark) > 0) return ReadLogFile(root_);
    WEIR_RETURN_IF_ERROR(RefuseAFoldersFiles(names));
    absl::Status missing = absl::NotFoundError("it has been used, but its log is missing");
    // A driver may delete parts between the listing and the reading.
    for (int tries = 0; tries < 10; ++tries) {
      WEIR_ASSIGN_OR_RETURN(const std::vector<PartId> ids, ListParts(parts_));
      if (ids.empty() && !Highest(kLeasePrefix, names)) return std::nullopt;
      if (ids.empty()) break;
      absl::StatusOr<JobProgress> progress = ReadParts(parts_, ids.back());
      if (progress.ok()) return *std::move(progress);
      if (!absl::IsNotFound(progress.status())) return progress.status();
      missing = progress.status();
    }
    return Damaged(location(), ToText(missing));
  }

  absl::Status Create(Epoch epoch, const proto::LogHead& head) override {
    // A copy that is cut short then has no log, and is refused.
    if (epoch != Epoch()) {
      WEIR_RETURN_IF_ERROR(PutIfAbsent(root_, NameOf(kLeasePrefix, epoch), ""));
      WEIR_RETURN_IF_ERROR(PutIfAbsent(root_, NameOf(kReleasedPrefix, epoch), ""));
    }
    return PutPart(parts_, {epoch, 0}, {PartKind::kHead, EncodeLog(head)});
  }

  absl::StatusOr<std::unique_ptr<Checkpoint>> Claim(Epoch latest,
                                                    const proto::LogHead& fresh) override {
    // A log comes before any lease, so a lease without one always means that the log was lost.
    if (latest == Epoch()) {
      const absl::Status created = Create(latest, fresh);
      if (!created.ok() && !absl::IsAlreadyExists(created)) return CannotWrite(created);
    }
    auto checkpoint = std::make_unique<BucketCheckpoint>(root_, parts_, latest + 1);
    WEIR_RETURN_IF_ERROR(checkpoint->Claim());
    return checkpoint;
  }

 private:
  absl::Status RefuseAFoldersFiles(const std::vector<std::string>& names) const {
    if (!Highest(kLogPrefix, names)) return absl::OkStatus();
    return Error(Code::kInvalidArgument,
                 "{} has the files of a checkpoint in a folder, or of a savepoint that was cut "
                 "short; to move a job to a bucket, use 'checkpoint copy' and an empty prefix",
                 location());
  }

  Storage& root_;
  Storage& parts_;
};

}  // namespace

std::unique_ptr<LogStore> BucketLog(Storage& root, Storage& parts) {
  return std::make_unique<BucketStore>(root, parts);
}

}  // namespace weir::driver
