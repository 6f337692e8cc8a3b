#include "driver/rate/executor_estimate.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace weir::driver {
namespace {

constexpr double kBusyShare = 0.7;
constexpr double kTolerance = 0.1;

}  // namespace

double ExecutorEstimate::WeightAfter(absl::Duration time) const {
  return std::exp(-absl::FDivDuration(time, catch_up_time_ / 20));
}

void ExecutorEstimate::OnBatch(int64_t offsets, std::span<const StageWork> stages, absl::Time now) {
  if (offsets == 0) return;
  const double old = WeightAfter(now - std::exchange(last_batch_, now));
  offsets_ = old * offsets_ + static_cast<double>(offsets);
  stages_.resize(stages.size());
  for (size_t i = 0; i < stages.size(); ++i) {
    StageSums& sums = stages_[i];
    sums.busy = old * sums.busy + absl::ToDoubleSeconds(stages[i].busy);
    sums.longest = old * sums.longest + absl::ToDoubleSeconds(stages[i].longest);
    sums.tasks = old * sums.tasks + static_cast<double>(stages[i].tasks * offsets);
  }
}

double ExecutorEstimate::SecondsForAnOffset(double slots) const {
  double seconds = 0;
  for (const StageSums& stage : stages_) {
    const double tasks = std::max(std::round(stage.tasks / offsets_), 1.0);
    const double waves = std::max(std::ceil(tasks / slots), 1.0);
    seconds += std::max(stage.longest, stage.busy / tasks * waves);
  }
  return seconds / offsets_;
}

int ExecutorEstimate::Need(double rate, double slots) const {
  const double best = SecondsForAnOffset(std::numeric_limits<double>::infinity());
  const double enough = std::max(kBusyShare / rate, (1 + kTolerance) * best);
  int executors = 1;
  while (SecondsForAnOffset(executors * slots) > enough) ++executors;
  return executors;
}

void ExecutorEstimate::Update(const Load& load, absl::Time now) {
  const double old = WeightAfter(now - std::exchange(last_update_, now));
  arrival_rate_ = old * arrival_rate_ + (1 - old) * load.arrival_rate;
  double rate =
      arrival_rate_ + static_cast<double>(load.backlog) / absl::ToDoubleSeconds(catch_up_time_);
  rate = std::min(rate, load.max_rate.value_or(rate));
  if (rate <= 0) return Damp(1, now);
  if (offsets_ > 0) Damp(Need(rate, load.slots), now);
}

void ExecutorEstimate::Damp(int need, absl::Time now) {
  const Move move = !needed_ || need > (1 + kTolerance) * *needed_ ? Move::kUp
                    : need < (1 - kTolerance) * *needed_           ? Move::kDown
                                                                   : Move::kNone;
  if (std::exchange(move_, move) != move) {
    move_began_ = now;
    peak_ = 0;
  }
  const absl::Duration waited = now - move_began_;
  // The first half may still have the end of the old load in it.
  if (waited >= catch_up_time_ / 2) peak_ = std::max(peak_, need);
  if (move == Move::kNone || waited < (move == Move::kUp ? catch_up_time_ / 10 : catch_up_time_))
    return;
  needed_ = move == Move::kUp ? need : peak_;
  move_ = Move::kNone;
}

}  // namespace weir::driver
