#include "driver/input/alignment.h"

#include <algorithm>
#include <limits>
#include <utility>
#include <vector>

namespace weir::driver {
namespace {

// A batch may always have so many records, or a sparse backlog would take days. A join that holds
// a stream's own rows is kept close to its live size. Rows wait for a table for a moment only, and
// those that go through a window first are not held at all.
constexpr double kLeastOfHeldRows = 4096;
constexpr double kLeastOfOthers = 250'000;
// A stride is at least so many batch intervals, or a join with narrow bounds could not catch up.
constexpr int64_t kLeastIntervals = 20;
// A partition's range is at most so many times its recent ones, in case its records thin out.
constexpr double kMostGrowth = 4;

}  // namespace

// A batch's watermark comes from the batches before it, so a join holds one stride more than it
// would live. Half of what it holds live leaves room for the error in the estimates.
Alignment::Alignment(const Topology& topology) {
  for (const Stage& stage : topology.stages()) {
    if (!stage.input || !stage.event_time || !stage.timing.held_ms) continue;
    const int64_t delay = absl::ToInt64Milliseconds(stage.event_time->max_delay);
    const int64_t least = kLeastIntervals * topology.graph().batch_interval_ms;
    const std::vector<internal::TimeUse>& takers = stage.timing.takers;
    const bool is_held =
        stage.timing.joined &&
        (takers.empty() || std::ranges::any_of(takers, &internal::TimeUse::joins_streams));
    inputs_[*stage.input] = {std::max((*stage.timing.held_ms + delay) / 2, least), delay,
                             is_held ? kLeastOfHeldRows : kLeastOfOthers};
  }
}

// A partition that was taken to be ahead would be left unread while the watermark passed its rows.
// So one row with a wrong date must not count, and a range's last row limits how far it has got.
void Alignment::OnFinished(const proto::BatchPlan& plan,
                           std::span<const proto::SliceResult* const> results) {
  for (size_t i = 0; i < results.size() && !inputs_.empty(); ++i) {
    const proto::Slice& slice = plan.slices(static_cast<int>(i));
    const auto input = inputs_.find(slice.source().input());
    if (input == inputs_.end() || results[i] == nullptr) continue;
    std::optional<int64_t> reached;
    if (results[i]->has_event_time_ms()) reached = results[i]->event_time_ms();
    if (reached && results[i]->has_last_row_time_ms())
      reached = std::min(*reached, results[i]->last_row_time_ms() + input->second.max_delay_ms);
    paces_[IdOf(slice.source())].Note(slice.until() - slice.from(), reached);
  }
}

void Alignment::Pace::Note(int64_t offsets, std::optional<int64_t> reached) {
  const std::optional<int64_t> before = time;
  if (reached) time = reached;
  if (offsets == 1 && before) return;  // That says where it is, but not how fast it goes.
  records = records / 2 + static_cast<double>(offsets);
  if (!before) return;
  timed_records = timed_records / 2 + static_cast<double>(offsets);
  milliseconds = milliseconds / 2 + static_cast<double>(std::max<int64_t>(*time - *before, 0));
}

double Alignment::Pace::density() const { return timed_records / std::max(milliseconds, 1.0); }

double Alignment::Pace::RecordsUntil(double goal, double probe) const {
  const double most = probe + kMostGrowth * records;
  if (!time) return most;
  const double room = goal - static_cast<double>(*time);
  if (room <= 0) return 1;  // To check that it really is ahead.
  return timed_records == 0 ? probe : std::clamp(room * density(), 2.0, most);
}

void Alignment::Limit(const InputView& view, std::span<Demand> demands) {
  if (inputs_.empty()) return;
  std::erase_if(paces_, [&view](const auto& pace) { return !view.contains(pace.first); });
  std::vector<std::pair<const Pace*, Demand*>> behind;
  double stride = std::numeric_limits<double>::max();
  double least = kLeastOfOthers;
  double density = 0;
  auto next = demands.begin();
  for (const auto& [id, partition] : view) {
    Demand& demand = *next++;
    const auto input = inputs_.find(id.input);
    if (input == inputs_.end() || demand.limit == 0) continue;
    const Pace& pace = paces_[id];
    behind.emplace_back(&pace, &demand);
    stride = std::min(stride, static_cast<double>(input->second.stride_ms));
    least = std::min(least, input->second.least_records);
    density += pace.density();
  }
  if (behind.empty()) return;
  if (density > 0) stride = std::max(stride, least / density);
  const double probe = std::max(least / static_cast<double>(behind.size()), 16.0);

  // A partition that one stride takes to its end has no backlog, and holds no other back.
  double goal = std::numeric_limits<double>::infinity();
  for (const auto& [pace, demand] : behind) {
    if (!pace->time) continue;
    const double own_goal = static_cast<double>(*pace->time) + stride;
    if (pace->RecordsUntil(own_goal, probe) < static_cast<double>(demand->lag))
      goal = std::min(goal, own_goal);
  }
  double lags = 0;
  double wants = 0;
  for (const auto& [pace, demand] : behind) {
    const double most = pace->RecordsUntil(goal, probe);
    if (most < static_cast<double>(demand->limit)) demand->limit = static_cast<int64_t>(most);
    lags += static_cast<double>(demand->lag);
    wants += static_cast<double>(demand->limit);
  }
  // If the allowance falls short, they must all get the same part of the way. Together they keep
  // their weight against the job's other inputs.
  for (const auto& [pace, demand] : behind) {
    const double weight = static_cast<double>(demand->limit) * lags / std::max(wants, 1.0);
    demand->lag = std::max(demand->limit, static_cast<int64_t>(weight));
  }
}

}  // namespace weir::driver
