#include "driver/http/timeline.h"

#include <algorithm>
#include <ranges>
#include <utility>

namespace weir::driver {
namespace {

constexpr size_t kMaxPoints = 600;
constexpr absl::Duration kMeanSpan = absl::Seconds(10);

}  // namespace

bool Timeline::Add(const BatchReport& report) {
  next_.records += report.records;
  next_.scheduling_delay = std::max(next_.scheduling_delay, std::optional(report.scheduling_delay));
  if (next_.processing_time >= report.processing_time) return false;
  next_.processing_time = report.processing_time;
  next_.batch = report.id;
  return true;
}

bool Timeline::End(absl::Time time, absl::Duration interval, const Reading& reading) {
  const absl::Duration span = points_.empty()
                                  ? std::max(interval, next_.processing_time.value_or(interval))
                                  : time - points_.back().time;
  if (!points_.empty() && span < absl::Seconds(1)) return false;
  TimelinePoint point = std::exchange(next_, TimelinePoint());
  point.time = time;
  point.span = span;
  if (!point.batch) point.batch = reading.running;
  point.rate_limit = reading.rate_limit;
  point.lag = reading.lag;
  point.stalled = reading.stalled;
  if (reading.arrivals && arrivals_) {
    const double seconds = absl::ToDoubleSeconds(reading.arrivals->time - arrivals_->time);
    const auto offsets = static_cast<double>(reading.arrivals->offsets - arrivals_->offsets);
    // Kafka is not asked for every point.
    point.arrival_rate = seconds > 0 ? offsets / seconds : points_.back().arrival_rate;
  }
  if (reading.arrivals) arrivals_ = reading.arrivals;
  points_.push_back(point);
  if (points_.size() > kMaxPoints) points_.pop_front();
  return true;
}

template <typename RateOf>
std::optional<double> Timeline::Mean(const RateOf& rate_of) const {
  double sum = 0;
  absl::Duration span;
  for (const TimelinePoint& point : points_ | std::views::reverse) {
    const std::optional<double> rate = rate_of(point);
    if (!rate || span >= kMeanSpan) break;
    sum += *rate * absl::ToDoubleSeconds(point.span);
    span += point.span;
  }
  if (span == absl::ZeroDuration()) return std::nullopt;
  return sum / absl::ToDoubleSeconds(span);
}

// A stall is not averaged with the time in which the job worked.
std::optional<double> Timeline::Rate() const {
  return Mean([this](const TimelinePoint& point) {
    return point.stalled == points_.back().stalled ? std::optional(point.rate()) : std::nullopt;
  });
}

std::optional<double> Timeline::ArrivalRate() const {
  return Mean([](const TimelinePoint& point) { return point.arrival_rate; });
}

}  // namespace weir::driver
