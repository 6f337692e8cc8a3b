#include "driver/input/event_time_warnings.h"

#include <algorithm>
#include <utility>

#include "common/log.h"

namespace weir::driver {
namespace {

constexpr int64_t kWarningPeriodMs = 10'000;
// Past this, partitions that have gone are forgotten, and the others are warned about again.
constexpr size_t kMaxPassed = 1 << 17;

std::string TimeText(int64_t ms) { return ToText(absl::FromUnixMillis(ms)); }

std::string ExampleOf(const proto::Slice& slice, const proto::StrayRows& rows) {
  return fmt::format("one at {}{} is dated {}", IdOf(slice.source()).partition,
                     rows.has_offset() ? fmt::format(" offset {}", rows.offset()) : "",
                     TimeText(rows.event_time_ms()));
}

}  // namespace

std::string LateExample(const proto::BatchPlan& plan,
                        std::span<const proto::SliceResult* const> results) {
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i] == nullptr || results[i]->late().count() == 0) continue;
    return fmt::format("{}, and the watermark was {}",
                       ExampleOf(plan.slices(static_cast<int>(i)), results[i]->late()),
                       TimeText(plan.last_watermark_ms()));
  }
  return "";
}

int64_t EventTimeWarnings::Tally::TakeIfDue(const proto::BatchPlan& plan) {
  if (count == 0 || ClockAfter(plan) < next_ms) return 0;
  next_ms = ClockAfter(plan) + kWarningPeriodMs;
  return std::exchange(count, 0);
}

const EventTimeOptions& EventTimeWarnings::OptionsOf(const std::string& input) const {
  return *std::ranges::find(topology_.stages(), std::optional(input), &Stage::input)->event_time;
}

void EventTimeWarnings::OnPlanned(const proto::BatchPlan& plan, const Idleness& idleness) {
  if (std::exchange(last_awaited_, idleness.awaited) != idleness.awaited && idleness.awaited) {
    awaited_.count = 1;
    awaited_.example = *idleness.awaited;
  }
  if (awaited_.TakeIfDue(plan) > 0) {
    LogWarning(
        "input '{}' has paused, and a join waits for it, so the watermark stands still and state "
        "grows; to go on without it, set idle_after in its WithEventTime",
        awaited_.example);
  }
  if (passed_.size() > kMaxPassed) passed_.clear();
  if (!passed_.empty()) {
    for (const proto::Slice& slice : plan.slices()) passed_.erase(IdOf(slice.source()));
  }
  for (const SourceId& id : idleness.passed) {
    if (!passed_.insert(id).second || idle_.count++ > 0) continue;
    idle_.example = fmt::format(
        "{} of input '{}' has no rows to wait for, so the watermark moved on to {}, and any that "
        "it gets from before then are late; to wait longer, raise idle_after ({}) in WithEventTime",
        id.partition, id.input, TimeText(plan.watermark_ms()),
        internal::IdleLimit(OptionsOf(id.input)));
  }
  if (const int64_t count = idle_.TakeIfDue(plan)) {
    LogWarning("the watermark passed {} idle partitions: {}", count, idle_.example);
  }
}

void EventTimeWarnings::OnFinished(const proto::BatchPlan& plan,
                                   std::span<const proto::SliceResult* const> results) {
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i] == nullptr) continue;
    const proto::Slice& slice = plan.slices(static_cast<int>(i));
    const proto::StrayRows& late = results[i]->late();
    if (late.count() > 0 && std::exchange(late_.count, late_.count + late.count()) == 0) {
      late_.example = fmt::format(
          "{}; to wait for such rows, raise max_delay ({}) in "
          "WithEventTime, or keep them with Late(); in SQL, raise the WATERMARK's interval",
          LateExample(plan, results), OptionsOf(slice.source().input()).max_delay);
    }
    const proto::StrayRows& ahead = results[i]->ahead();
    if (ahead.count() > 0 && std::exchange(ahead_.count, ahead_.count + ahead.count()) == 0) {
      ahead_.example = fmt::format(
          "{}, in the batch of {}; check its producer's clock, or if such times are right, raise "
          "max_ahead ({}) in WithEventTime",
          ExampleOf(slice, ahead), TimeText(plan.time_ms()),
          AheadLimit(topology_.graph(), OptionsOf(slice.source().input())));
    }
  }
  if (const int64_t count = late_.TakeIfDue(plan)) {
    LogWarning("{} late rows were left out: {}", count, late_.example);
  }
  if (const int64_t count = ahead_.TakeIfDue(plan)) {
    LogWarning("{} rows are dated ahead, and are kept but do not move the watermark: {}", count,
               ahead_.example);
  }
}

}  // namespace weir::driver
