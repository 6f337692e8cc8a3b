#include "common/storage/s3/session.h"

#include <algorithm>
#include <map>
#include <utility>

#include "common/log.h"
#include "common/status.h"

namespace weir::s3 {
namespace {

// AWS's endpoints have the next credentials ready this long before the last expire.
constexpr absl::Duration kRenewalMargin = absl::Minutes(5);
// For keys that tell no expiry, since something may replace those in a file.
constexpr absl::Duration kRereadPeriod = absl::Minutes(5);
// After a renewal that failed, or that gave credentials which seem to have expired.
constexpr absl::Duration kRenewalPause = absl::Seconds(10);

absl::Time RenewalTime(absl::Time expiry, absl::Time now) {
  if (expiry == absl::InfiniteFuture()) return now + kRereadPeriod;
  if (expiry <= now) return now + kRenewalPause;
  return expiry - std::min(kRenewalMargin, (expiry - now) / 2);
}

}  // namespace

absl::StatusOr<Session*> Session::For(const Fields& variables) {
  // Never destroyed, as threads may outlive main.
  static auto& mutex = *new Mutex;
  static auto& sessions = *new std::map<Fields, Session>;
  const MutexLock lock(mutex);
  if (const auto found = sessions.find(variables); found != sessions.end()) return &found->second;
  WEIR_ASSIGN_OR_RETURN(Config config, ReadConfig(variables));
  return &sessions.try_emplace(variables, variables, std::move(config)).first->second;
}

Session::Session(Fields variables, Config config)
    : variables_(std::move(variables)), config_(std::move(config)), http_(config_.ca_bundle) {}

bool Session::usable() const { return absl::Now() < usable_until_; }

absl::StatusOr<std::shared_ptr<const Credentials>> Session::CurrentCredentials(
    const GivesUp& gives_up) {
  bool worked_before = false;
  while (true) {
    WEIR_RETURN_IF_ERROR(CheckGivesUp(gives_up));
    const MutexLock lock(mutex_);
    if (usable() && (fetching_ || absl::Now() < renew_at_)) return held_;
    if (!std::exchange(fetching_, true)) {
      worked_before = held_ != nullptr;
      break;
    }
    fetched_.Wait(mutex_, Now() + kGivesUpPeriod);
  }
  absl::StatusOr<Credentials> fresh =
      FetchCredentials(config_.source, variables_, worked_before, http_, gives_up);
  absl::Status failure =
      Annotate(fresh.status(), "cannot get credentials from " + config_.source.name);
  std::shared_ptr<const Credentials> old;
  {
    const MutexLock lock(mutex_);
    fetching_ = false;
    fetched_.NotifyAll();
    if (fresh.ok()) {
      renew_at_ = RenewalTime(fresh->expiry, absl::Now());
      // If they seem to have expired, that is for the store to judge.
      usable_until_ = std::max(fresh->expiry, renew_at_);
      return held_ = std::make_shared<const Credentials>(*std::move(fresh));
    }
    if (!usable() || absl::IsCancelled(failure)) return failure;
    renew_at_ = absl::Now() + kRenewalPause;
    old = held_;
  }
  Warn(fmt::format("{}; using the old ones meanwhile", failure));
  return old;
}

void Session::Discard(const std::shared_ptr<const Credentials>& credentials) {
  const MutexLock lock(mutex_);
  if (held_ == credentials) usable_until_ = absl::InfinitePast();
}

void Session::Warn(std::string_view text) {
  {
    const MutexLock lock(mutex_);
    if (Now() < next_warning_) return;
    next_warning_ = Now() + absl::Seconds(10);
  }
  LogLine(Severity::kWarning, text);
}

}  // namespace weir::s3
