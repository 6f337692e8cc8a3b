#include "driver/http/input_survey.h"

#include <algorithm>
#include <utility>

namespace weir::driver {
namespace {

constexpr absl::Duration kEndsStand = absl::Seconds(2);

// Finds entries in a range that is sorted by source, for ids that come in the same order. With
// 10,000 partitions that is ten times as quick as searching for each.
template <typename Entries, typename IdOfEntry>
auto InStep(Entries& entries, IdOfEntry id_of) {
  return [it = entries.begin(), end = entries.end(), id_of](const SourceId& id) mutable {
    for (; it != end; ++it) {
      if (id_of(*it) == id) return &*it++;
      if (id_of(*it) > id) break;
    }
    return decltype(&*it)();
  };
}

constexpr auto kKeyOf = [](const auto& entry) -> const SourceId& { return entry.first; };

auto PositionsInStep(const JobProgress& progress) {
  return [find = InStep(progress.positions(), kKeyOf)](const SourceId& id,
                                                       const PartitionView& partition) mutable {
    const auto* known = find(id);
    return known != nullptr ? Offset(known->second.offset()) : partition.start;
  };
}

int64_t StoredAndUncommitted(const JobProgress& progress) {
  int64_t records = 0;
  progress.ForEachUncommitted([&records](const proto::Slice& slice) {
    if (!IsFromKafka(slice.source())) records += slice.until() - slice.from();
  });
  return records;
}

}  // namespace

void InputSurvey::Take(const InputView& view, absl::Time time, const JobProgress& progress,
                       Overview& overview) {
  std::vector<Known> before = std::exchange(known_, {});
  auto known_of = InStep(before, [](const Known& it) -> const SourceId& { return it.id; });
  auto position_of = PositionsInStep(progress);
  auto event_time_of = InStep(progress.event_times(), kKeyOf);
  known_.reserve(view.size());
  overview.partitions.reserve(view.size());
  int64_t lag = StoredAndUncommitted(progress);
  bool whole = time != absl::InfinitePast();
  for (const auto& [id, partition] : view) {
    Known* old = known_of(id);
    Known& known = known_.emplace_back(old != nullptr ? std::move(*old) : Known{id});
    if (partition.end) {
      appended_ += std::max<int64_t>(*partition.end - known.end.value_or(*partition.end), 0);
      known.end = partition.end;
      if (!partition.silent) known.answered = time;
    }
    PartitionStatus& shown =
        overview.partitions.emplace_back(PartitionStatus{id, position_of(id, partition)});
    shown.silent = time - known.answered > kEndsStand;
    shown.end = shown.silent ? partition.end : known.end;
    if (!partition.leader.empty()) shown.leader = partition.leader.front();
    if (const auto* seen = event_time_of(id); seen != nullptr && seen->second.has_event_time_ms())
      shown.event_time_ms = seen->second.event_time_ms();
    lag += shown.lag().value_or(0);
    whole &= shown.end.has_value();
  }
  overview.lag = whole ? std::optional(lag) : std::nullopt;
  // Blocks come at any time, and count as of the next view.
  if (!whole) {
    arrivals_.reset();
  } else if (!arrivals_ || arrivals_->time != time) {
    arrivals_ = {time, appended_ + stored_};
  }
}

std::optional<int64_t> TotalLag(const InputView& view, const JobProgress& progress) {
  auto position_of = PositionsInStep(progress);
  int64_t lag = StoredAndUncommitted(progress);
  for (const auto& [id, partition] : view) {
    if (!partition.end) return std::nullopt;
    lag += std::max<int64_t>(*partition.end - position_of(id, partition), 0);
  }
  return lag;
}

}  // namespace weir::driver
