#include "driver/input/offset_saver.h"

#include <algorithm>
#include <utility>

#include "common/log.h"
#include "common/status.h"

namespace weir::driver {
namespace {

// Keeps short batches, and retries, from flooding the store.
constexpr absl::Duration kSpacing = absl::Milliseconds(90);
// Kafka drops a commit that is a week old, however much the job that made it is still running.
constexpr absl::Duration kRefreshPeriod = absl::Hours(1);

}  // namespace

OffsetSaver::OffsetSaver(std::shared_ptr<OffsetStore> store, absl::Duration outage_limit)
    : store_(std::move(store)), outage_limit_(outage_limit), thread_([this] { Run(); }) {}

OffsetSaver::~OffsetSaver() {
  {
    const MutexLock lock(mutex_);
    stopping_ = true;
  }
  changed_.NotifyAll();
  thread_.join();
}

void OffsetSaver::Offer(const Offsets& positions) {
  const MutexLock lock(mutex_);
  if (positions == offered_) return;
  offered_ = positions;
  changed_.NotifyAll();
}

absl::Status OffsetSaver::Flush(absl::Duration limit) {
  const absl::Time deadline = Now() + limit;
  const MutexLock lock(mutex_);
  if (trouble_.ok()) next_save_ = absl::InfinitePast();
  changed_.NotifyAll();
  while (failure_.ok() && saved_ != offered_) {
    if (!changed_.Wait(mutex_, deadline)) {
      return Error(Code::kDeadlineExceeded, "the offsets are not saved: {}",
                   trouble_.ok() ? "the store has not answered" : ToText(trouble_));
    }
  }
  return failure_;
}

absl::Status OffsetSaver::status() {
  const MutexLock lock(mutex_);
  return failure_;
}

void OffsetSaver::Run() {
  LogThrottle throttle;
  absl::Time refresh = absl::InfiniteFuture();
  absl::Time give_up = absl::InfiniteFuture();
  const MutexLock lock(mutex_);
  while (!stopping_ && failure_.ok()) {
    if (changed_.Wait(mutex_, saved_ == offered_ && trouble_.ok() ? refresh : next_save_)) continue;
    Offsets positions = offered_;
    next_save_ = Now() + kSpacing;
    refresh = Now() + kRefreshPeriod;
    mutex_.Unlock();
    const absl::Status status = CatchExceptions([&] { return store_->Save(positions); });
    mutex_.Lock();
    trouble_ = status;
    give_up = status.ok() ? absl::InfiniteFuture() : std::min(give_up, Now() + outage_limit_);
    if (status.ok()) {
      saved_ = std::move(positions);
    } else if (!absl::IsUnavailable(status) || Now() >= give_up) {
      failure_ = Annotate(status, "cannot save offsets");
    } else if (throttle.Allow(Now())) {
      LogWarning("cannot save offsets yet: {}", status);
    }
    changed_.NotifyAll();
  }
}

}  // namespace weir::driver
