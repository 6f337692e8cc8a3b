#include "driver/http/monitor.h"

#include <algorithm>
#include <utility>

#include "common/clock.h"
#include "common/format.h"

namespace weir::driver {
namespace {

constexpr size_t kMaxFailures = 50;
// A page asks once a second, or less often on a busy machine.
constexpr absl::Duration kWatcherSilence = absl::Seconds(5);
// For the first page to fetch the batch, and for the others to ask.
constexpr absl::Duration kLastWords = absl::Seconds(2);

}  // namespace

Monitor::Monitor(std::string program, absl::Duration batch_interval, int min_executors) {
  status_.program = std::move(program);
  status_.interval = batch_interval;
  status_.min_executors = min_executors;
}

JobStatus Monitor::Status(absl::Time now) const {
  JobStatus status = [this] {
    const MutexLock lock(mutex_);
    return status_;
  }();
  // The rates are renewed only with a chart's point, which a long interval makes rare.
  if (!status.now->lag) status.arrival_rate.reset();
  if (status.now->executors.empty() && status.rate) status.rate = 0;
  if (now <= status.now->expires && status.error.empty()) return status;
  Overview old = *status.now;
  for (PartitionStatus& partition : old.partitions) partition.end.reset();
  old.lag.reset();
  status.now = std::make_shared<Overview>(std::move(old));
  status.rate.reset();
  status.arrival_rate.reset();
  return status;
}

absl::Status Monitor::Readiness() const {
  const MutexLock lock(mutex_);
  if (!status_.error.empty()) return absl::UnavailableError("the job has failed");
  return status_.role == JobStatus::Role::kStarting ? absl::UnavailableError("the job is starting")
                                                    : absl::OkStatus();
}

void Monitor::SetStandby(bool standby) {
  const MutexLock lock(mutex_);
  status_.role = standby ? JobStatus::Role::kStandby : JobStatus::Role::kStarting;
}

void Monitor::AddFailure(Failure failure) {
  const MutexLock lock(mutex_);
  std::deque<Failure>& failures = status_.failures;
  const auto same = std::ranges::find_if(failures, [&failure](const Failure& it) {
    return it.batch == failure.batch && it.executor == failure.executor && it.text == failure.text;
  });
  if (same != failures.end()) {
    failure.count += same->count;
    failures.erase(same);
  }
  failures.push_back(std::move(failure));
  if (failures.size() > kMaxFailures) failures.pop_front();
}

void Monitor::OnStagedCommitBegins(absl::Time now) {
  const MutexLock lock(mutex_);
  status_.commit_began = now;
}

void Monitor::OnStagedCommit(const absl::Status& outcome) {
  if (!outcome.ok()) AddFailure({.time = Now(), .text = ToText(outcome)});
  const MutexLock lock(mutex_);
  status_.commit_error = ToText(outcome);
  status_.commit_began = absl::InfiniteFuture();
}

void Monitor::OnWatched() {
  const MutexLock lock(mutex_);
  watched_ = Now();
  if (!status_.error.empty()) told_.Set();
}

void Monitor::OnJobFailed(const absl::Status& why) {
  absl::Duration left;
  {
    const MutexLock lock(mutex_);
    status_.error = ToText(why);
    left = watched_ + kWatcherSilence - Now();
  }
  if (left > absl::ZeroDuration() && told_.Wait(left)) absl::SleepFor(kLastWords);
}

}  // namespace weir::driver
