#include "driver/rate/pid_estimator.h"

#include <algorithm>
#include <utility>

namespace weir::driver {

std::optional<double> PidEstimator::Update(const Step& step) {
  if (step.time_ms <= last_time_ms_ || step.records <= 0 || step.processing_ms <= 0) {
    return std::nullopt;
  }
  const double seconds = (step.time_ms - std::exchange(last_time_ms_, step.time_ms)) / 1000;
  const double speed = static_cast<double>(step.records) / step.processing_ms * 1000;
  if (!rate_) {
    rate_ = speed;
    return std::nullopt;
  }
  const double error = *rate_ - speed;
  // The records that queued up during the scheduling delay, spread over one interval.
  const double backlog = step.scheduling_ms * speed / options_.batch_interval_ms;
  const double slope = (error - std::exchange(last_error_, error)) / seconds;
  rate_ = std::max(*rate_ - options_.proportional * error - options_.integral * backlog -
                       options_.derivative * slope,
                   options_.min_rate);
  return rate_;
}

}  // namespace weir::driver
