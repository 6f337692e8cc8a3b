#include "driver/rate/rate_controller.h"

#include <algorithm>

namespace weir::driver {
namespace {

constexpr double kMaxAllowance = 1e15;
constexpr int kJitter = 3;
constexpr double kLate = 1.2;
constexpr double kMostFixedCosts = 4;  // In a budget.
constexpr int kLeastWrites = 10;       // In a budget, unless that is longer than the next.
constexpr absl::Duration kLongestForWrites = absl::Seconds(1);

}  // namespace

RateController::RateController(absl::Duration interval, int64_t first_batch_records,
                               int64_t sink_lanes, absl::Duration longest_batch)
    : interval_(interval),
      longest_batch_(longest_batch),
      sink_lanes_(sink_lanes),
      estimator_({.batch_interval_ms = absl::ToDoubleMilliseconds(interval)}),
      allowance_(first_batch_records) {}

int64_t RateController::burst_allowance() const {
  // Doubling an allowance that was just halved would keep the size, and hide the fixed cost.
  if (last_was_late_) return allowance_;
  const double room = std::clamp(absl::FDivDuration(longest_batch_, budget()), 1.0, 2.0);
  return static_cast<int64_t>(room * static_cast<double>(allowance_));
}

absl::Duration RateController::budget() const {
  const double multiple = bold_ ? std::clamp(costs_.Spread().value_or(2), 2.0, kMostFixedCosts) : 2;
  return std::min(std::max(least_budget_, multiple * fixed_cost_), longest_batch_);
}

absl::Duration RateController::period() const {
  return std::max(interval_, std::min(costs_.Predict(allowance_), Aim()));
}

absl::Duration RateController::Aim() const {
  return std::max(budget(), fixed_cost_ + std::min(fixed_cost_, longest_batch_ / 4));
}

void RateController::OnBatchCompleted(const BatchReport& report, absl::Duration write_time) {
  // Offsets, since those are what a plan spends. Counting records would starve a compacted topic.
  int64_t offsets = 0;
  for (const InputReport& input : report.inputs) offsets += input.range.until - input.range.from;
  const absl::Duration time = report.processing_time;
  if (offsets == 0 || time <= absl::ZeroDuration()) return;

  // Jitter makes a light batch late now and then. Cutting the allowance down to that batch's size
  // would leave no room to catch up, and so would a fixed cost that had been talked down by noise.
  const bool light = offsets <= allowance_ / 2;
  const bool kept_up = offsets < allowance_ && time < Aim() * (light ? kJitter : 1);
  const absl::Duration least_fixed_cost = light ? std::min(fixed_cost_, time) : absl::Duration();
  if (offsets <= sink_lanes_) {
    costs_.AddSmallest(offsets, time);
  } else {
    costs_.Add(offsets, time);
  }
  fixed_cost_ = std::max(costs_.fixed(), least_fixed_cost);
  bold_ = offsets > sink_lanes_ && 2 * fixed_cost_ > interval_ &&
          (costs_.MedianTime() > kLate * interval_ || costs_.Spread() >= kMostFixedCosts);
  last_was_late_ = time > kLate * Aim();
  least_budget_ = std::max(interval_, std::min(kLeastWrites * write_time, kLongestForWrites));

  // Ticks fold rather than queue, so there is never more than an interval to make up, and none
  // when batches are meant to outlast the interval.
  const absl::Duration delay =
      Aim() > interval_ ? absl::ZeroDuration() : std::min(report.scheduling_delay, interval_);
  const absl::Time end = report.time + report.scheduling_delay + time;
  double rate = estimator_
                    .Update({absl::ToDoubleMilliseconds(end - absl::UnixEpoch()), offsets,
                             absl::ToDoubleMilliseconds(time), absl::ToDoubleMilliseconds(delay)})
                    .value_or(static_cast<double>(offsets) / absl::ToDoubleSeconds(time));
  // A batch that was slow by chance says less about what the job can do than a quick one.
  if (bold_ && !costs_.LastWasTooSlow() && time < 2 * Aim()) {
    rate = std::max(rate, costs_.BestRate());
  }
  const auto next =
      static_cast<int64_t>(std::clamp(rate * absl::ToDoubleSeconds(Aim()), 1.0, kMaxAllowance));
  // A small batch is mostly fixed cost, so its speed is only a lower bound.
  allowance_ = kept_up ? std::max(allowance_, next) : next;
}

}  // namespace weir::driver
