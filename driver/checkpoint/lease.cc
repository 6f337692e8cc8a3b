#include "driver/checkpoint/lease.h"

#include "common/status.h"

namespace weir::driver {

Lease::Lease(std::unique_ptr<Checkpoint> checkpoint, absl::Duration between_beats)
    : checkpoint_(std::move(checkpoint)), heartbeat_([this, between_beats] {
        while (!released_.Wait(between_beats)) checkpoint_->Beat();
        checkpoint_->Release();
      }) {}

absl::StatusOr<std::unique_ptr<Lease>> Lease::Acquire(LogStore& store, const proto::LogHead& fresh,
                                                      absl::Duration period, const Wait& wait) {
  const LogStore::Pace pace = store.PaceFor(period);
  Standby standby(store, fresh, period);
  while (true) {
    WEIR_ASSIGN_OR_RETURN(std::unique_ptr<Checkpoint> checkpoint, standby.TryToTakeOver(Now()));
    if (checkpoint != nullptr) return std::make_unique<Lease>(std::move(checkpoint), pace.beat);
    WEIR_RETURN_IF_ERROR(wait(standby.saw_it_run(), pace.look));
  }
}

absl::StatusOr<std::unique_ptr<Lease>> Lease::AcquireIfIdle(LogStore& store,
                                                            const proto::LogHead& fresh,
                                                            absl::Duration period) {
  return Acquire(store, fresh, period, [](bool running, absl::Duration pause) {
    if (running) return absl::FailedPreconditionError("a driver is using the checkpoint; stop it");
    absl::SleepFor(pause);
    return absl::OkStatus();
  });
}

absl::StatusOr<std::unique_ptr<Checkpoint>> TakeOver(LogStore& store, Epoch latest,
                                                     const proto::LogHead& fresh) {
  WEIR_ASSIGN_OR_RETURN(std::unique_ptr<Checkpoint> checkpoint, store.Claim(latest, fresh));
  WEIR_RETURN_IF_ERROR(checkpoint->BeginBeats());
  return checkpoint;
}

absl::StatusOr<std::unique_ptr<Checkpoint>> Standby::TryToTakeOver(absl::Time now) {
  WEIR_ASSIGN_OR_RETURN(const LogStore::Holder holder, store_.Observe());
  saw_it_run_ = last_seen_ && last_seen_ != holder;
  // `now` is from before the reads, which may have been slow, so a new beat is dated at the next
  // try. An outage that held the last look up has kept the leader from beating too, so the wait
  // starts anew. It does so only once, or a store that is always slow would make it endless.
  const bool changed = std::exchange(last_seen_, holder) != holder;
  const bool was_cut_off = now - std::exchange(last_try_, now) > period_ / 2;
  if (changed) {
    unchanged_since_ = absl::InfiniteFuture();
    has_waited_anew_ = false;
  } else if (unchanged_since_ > now || (was_cut_off && !std::exchange(has_waited_anew_, true))) {
    unchanged_since_ = now;
  }
  if (holder.beat && now - unchanged_since_ < period_) return nullptr;
  absl::StatusOr<std::unique_ptr<Checkpoint>> taken = TakeOver(store_, holder.epoch, fresh_);
  if (absl::IsAborted(taken.status())) return nullptr;
  return taken;
}

}  // namespace weir::driver
