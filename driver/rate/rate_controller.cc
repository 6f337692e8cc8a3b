#include "driver/rate/rate_controller.h"

#include <algorithm>

namespace weir::driver {
namespace {

constexpr double kMaxAllowance = 1e15;
constexpr int kJitter = 3;

bool FarApart(double a, double b) { return std::max(a, b) >= 1.5 * std::min(a, b); }

}  // namespace

RateController::RateController(absl::Duration interval, int64_t first_batch_records,
                               int64_t sink_lanes)
    : interval_(interval),
      sink_lanes_(static_cast<double>(sink_lanes)),
      estimator_({.batch_interval_ms = absl::ToDoubleMilliseconds(interval)}),
      allowance_(first_batch_records) {}

absl::Duration RateController::budget() const { return std::max(interval_, 2 * fixed_cost_); }

void RateController::OnBatchCompleted(const BatchReport& report) {
  // Offsets, since those are what a plan spends. Counting records would starve a compacted topic.
  int64_t offsets = 0;
  for (const InputReport& input : report.inputs) offsets += input.range.until - input.range.from;
  const absl::Duration time = report.processing_time;
  if (offsets == 0 || time <= absl::ZeroDuration()) return;

  // Jitter makes a light batch late now and then. Cutting the allowance down to that batch's size
  // would leave no room to catch up, and so would a fixed cost that had been talked down by noise.
  const bool light = offsets <= allowance_ / 2;
  const bool kept_up = offsets < allowance_ && time < budget() * (light ? kJitter : 1);
  const absl::Duration least_fixed_cost = light ? std::min(fixed_cost_, time) : absl::Duration();
  EstimateFixedCost({static_cast<double>(offsets), time});
  fixed_cost_ = std::max(fixed_cost_, least_fixed_cost);

  // Ticks fold rather than queue, so there is never more than an interval to make up, and none
  // when batches are meant to outlast the interval.
  const absl::Duration delay =
      budget() > interval_ ? absl::ZeroDuration() : std::min(report.scheduling_delay, interval_);
  const absl::Time end = report.time + report.scheduling_delay + time;
  const double rate =
      estimator_
          .Update({absl::ToDoubleMilliseconds(end - absl::UnixEpoch()), offsets,
                   absl::ToDoubleMilliseconds(time), absl::ToDoubleMilliseconds(delay)})
          .value_or(static_cast<double>(offsets) / absl::ToDoubleSeconds(time));
  const auto next =
      static_cast<int64_t>(std::clamp(rate * absl::ToDoubleSeconds(budget()), 1.0, kMaxAllowance));
  // A small batch is mostly fixed cost, so its speed is only a lower bound.
  allowance_ = kept_up ? std::max(allowance_, next) : next;
}

// Draws a line through two batches of different sizes, and reads off the time of an empty one.
void RateController::EstimateFixedCost(const Sample& sample) {
  if (sample.offsets <= sink_lanes_) {
    fixed_cost_ = sample.time;
    anchor_ = sample;
  } else if (anchor_ && FarApart(anchor_->offsets, sample.offsets)) {
    const absl::Duration intercept =
        sample.time -
        (sample.time - anchor_->time) * (sample.offsets / (sample.offsets - anchor_->offsets));
    fixed_cost_ = std::clamp(intercept, absl::ZeroDuration(), std::min(sample.time, anchor_->time));
    anchor_ = sample;
  } else {
    // Letting the estimate sag changes the batch size until there is a new pair to measure.
    fixed_cost_ = std::min(fixed_cost_ * 0.95, sample.time);
    // The same size in another time: the costs have changed, and the old sample would mislead.
    if (!anchor_ ||
        FarApart(absl::ToDoubleSeconds(anchor_->time), absl::ToDoubleSeconds(sample.time))) {
      anchor_ = sample;
    }
  }
}

}  // namespace weir::driver
