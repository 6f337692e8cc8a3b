#include "driver/http/backlog.h"

#include <algorithm>
#include <cmath>

namespace weir::driver {
namespace {

constexpr size_t kTrendSamples = 20;
constexpr double kLeastTrendSeconds = 3;
// As shares of the job's rate.
constexpr double kGrowthToEnter = 0.05;
constexpr double kGrowthToStay = 0.02;

}  // namespace

void Backlog::Add(absl::Time tick, int64_t offsets, double rate, absl::Duration transit) {
  offsets_ = offsets;
  const double slack = absl::ToDoubleSeconds(transit) + (trend_ == Trend::kNone ? 1 : 0.5);
  if (static_cast<double>(offsets) <= rate * slack) {
    trend_ = Trend::kNone;
    samples_.clear();
    return;
  }
  if (trend_ == Trend::kNone) trend_ = Trend::kSteady;
  const double seconds = absl::ToDoubleSeconds(tick - absl::UnixEpoch());
  if (!samples_.empty() && seconds < samples_.back().seconds + 1) return;
  samples_.push_back({seconds, static_cast<double>(offsets)});
  if (samples_.size() > kTrendSamples) samples_.pop_front();
  if (seconds - samples_.front().seconds >= kLeastTrendSeconds) Fit(rate);
}

void Backlog::OnStall() {
  samples_.clear();
  if (trend_ != Trend::kNone) trend_ = Trend::kSteady;
}

// By least squares. A feed that comes in bursts scatters the samples about the line, and a new
// trend has to stand out from that.
void Backlog::Fit(double rate) {
  Sample mean;
  for (const Sample& it : samples_) {
    mean.seconds += it.seconds / static_cast<double>(samples_.size());
    mean.offsets += it.offsets / static_cast<double>(samples_.size());
  }
  double covariance = 0;
  double variance = 0;
  for (const Sample& it : samples_) {
    covariance += (it.seconds - mean.seconds) * (it.offsets - mean.offsets);
    variance += (it.seconds - mean.seconds) * (it.seconds - mean.seconds);
  }
  growth_ = covariance / variance;
  double scatter = 0;
  for (const Sample& it : samples_) {
    const double on_the_line = mean.offsets + growth_ * (it.seconds - mean.seconds);
    scatter = std::max(scatter, 3 * std::abs(it.offsets - on_the_line));
  }
  const Trend trend = growth_ < 0 ? Trend::kShrinking : Trend::kGrowing;
  const double span = samples_.back().seconds - samples_.front().seconds;
  const double least =
      trend == trend_ ? kGrowthToStay * rate : std::max(kGrowthToEnter * rate, scatter / span);
  trend_ = std::abs(growth_) > least ? trend : Trend::kSteady;
}

}  // namespace weir::driver
