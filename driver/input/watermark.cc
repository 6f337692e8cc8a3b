#include "driver/input/watermark.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "common/format.h"
#include "driver/input/offset_planner.h"

namespace weir::driver {
namespace {

using internal::IdleLimit;
using internal::kNoTime;

std::map<SourceId, const EventTimeOptions*> TimedSources(const Topology& topology,
                                                         const InputView& view) {
  std::map<SourceId, const EventTimeOptions*> sources;
  for (const Stage& stage : topology.stages()) {
    if (!stage.event_time) continue;
    for (const auto& [id, partition] : view) {
      if (id.input == stage.input) sources[id] = &*stage.event_time;
    }
    const Node& input = topology.node(stage.nodes.front());
    for (int index = 0; !input.reads_kafka() && index < input.as<InputNode>().receivers; ++index) {
      sources[{input.name, {"", PartitionId(index)}}] = &*stage.event_time;
    }
  }
  return sources;
}

// The sources that may have rows whose times the driver has yet to hear.
std::set<SourceId> WithBacklog(const JobProgress& progress, const InputView& view,
                               const proto::BatchPlan& plan) {
  std::set<SourceId> sources;
  for (const proto::Slice& slice : progress.received()) sources.insert(IdOf(slice.source()));
  for (const proto::Slice& slice : plan.slices()) sources.insert(IdOf(slice.source()));
  for (const auto& [id, partition] : view) {
    const auto known = progress.positions().find(id);
    const Offset reached =
        known == progress.positions().end() ? partition.start : Offset(known->second.offset());
    if (!partition.end || reached < *partition.end) sources.insert(id);
  }
  return sources;
}

// The latest event time that a partition has shown. One that is too far ahead can only have been
// stored under a wider limit, and is no more believed than a row would be.
int64_t LatestTime(const Topology& topology, const JobProgress& progress, const SourceId& id,
                   const EventTimeOptions& options, const proto::BatchPlan& plan) {
  const auto found = progress.event_times().find(id);
  if (found == progress.event_times().end() || !found->second.has_event_time_ms()) return kNoTime;
  const int64_t time = found->second.event_time_ms();
  const int64_t limit = absl::ToInt64Milliseconds(AheadLimit(topology.graph(), options));
  return time <= ClockAfter(plan) + limit ? time : kNoTime;
}

// Whether a table has changes that the plan leaves unread. They may be of any time.
bool LeavesChanges(const Topology& topology, const JobProgress& progress, const InputView& view,
                   const proto::BatchPlan& plan) {
  std::map<SourceId, Offset> planned;
  for (const proto::Slice& slice : plan.slices()) {
    if (topology.IsTable(slice.source().input()))
      planned[IdOf(slice.source())] = Offset(slice.until());
  }
  return std::ranges::any_of(view, [&](const auto& entry) {
    const auto& [id, partition] = entry;
    if (!topology.IsTable(id.input)) return false;
    const Offset reached = planned.contains(id) ? planned[id] : PositionOf(progress, id, partition);
    return !partition.end || reached < *partition.end;
  });
}

// The inputs that are waited for even when all their partitions are idle.
std::set<std::string> AwaitedInputs(const Topology& topology) {
  std::set<std::string> inputs;
  for (const Stage& stage : topology.stages()) {
    if (!stage.timing.joined || !stage.event_time) continue;
    if (absl::AbsDuration(stage.event_time->idle_after) == absl::InfiniteDuration())  // Or not set.
      inputs.insert(*stage.input);
  }
  return inputs;
}

// How far some partitions have got together.
struct Front {
  void Add(int64_t passed, bool idle) {
    fastest = std::max(fastest, passed);
    if (!idle) slowest_active = std::min(slowest_active.value_or(passed), passed);
  }
  int64_t time() const { return slowest_active.value_or(fastest); }

  std::optional<int64_t> slowest_active;
  int64_t fastest = kNoTime;
};

// When an input ends a pause, its partitions wake one by one, and the first must not leave the
// others behind. So they all get `idle_after` anew.
void RestartIdleClocks(const std::string& input, const JobProgress& progress,
                       const proto::BatchPlan& plan, std::map<SourceId, int64_t>& latest) {
  std::vector<SourceId> partitions;
  bool woke = false;
  for (const auto& [id, shown] : progress.event_times()) {
    if (id.input != input) continue;
    if (absl::Milliseconds(plan.since_ms() - shown.active_ms()) < IdleLimit({})) return;
    woke |= latest.contains(id);
    partitions.push_back(id);
  }
  if (!woke) return;
  for (const SourceId& id : partitions) latest.try_emplace(id, kNoTime);
}

}  // namespace

Idleness SetWatermark(const Topology& topology, const JobProgress& progress, const InputView& view,
                      ThisRun run, proto::BatchPlan& plan) {
  const auto sources = TimedSources(topology, view);
  const std::set<SourceId> backlog =
      sources.empty() ? std::set<SourceId>() : WithBacklog(progress, view, plan);
  Front job;
  std::map<std::string, Front> awaited;
  for (const std::string& input : AwaitedInputs(topology)) awaited[input] = {};
  std::map<SourceId, int64_t> idle;  // With how far each has got.
  const SourceId* slowest = nullptr;
  for (const auto& [id, options] : sources) {
    const auto found = progress.event_times().find(id);
    const proto::EventTime* shown =
        found == progress.event_times().end() ? nullptr : &found->second;
    int64_t passed = LatestTime(topology, progress, id, *options, plan);
    const bool has_time = passed != kNoTime;
    if (!options->sets_max_ahead()) passed = std::min(passed, plan.time_ms());
    if (has_time) passed -= absl::ToInt64Milliseconds(options->max_delay);
    // Kafka shows what came while the job was down, and a job's own receiver does not.
    const bool from_kafka = !id.partition.topic.empty();
    const int64_t active = std::max(shown != nullptr ? shown->active_ms() : plan.since_ms(),
                                    from_kafka ? 0 : run.first_tick_ms);
    const bool silent = (run.drain && from_kafka && !has_time) ||
                        absl::Milliseconds(plan.since_ms() - active) >= IdleLimit(*options);
    if (silent && !backlog.contains(id)) idle[id] = passed;
    const std::optional<int64_t> slowest_so_far = job.slowest_active;
    job.Add(passed, idle.contains(id));
    if (job.slowest_active != slowest_so_far) slowest = &id;
    if (awaited.contains(id.input)) awaited[id.input].Add(passed, idle.contains(id));
  }
  Idleness idleness;
  int64_t next = job.time();
  if (slowest != nullptr) {
    idleness.held_by = fmt::format("{} of input '{}', which {}", slowest->partition, slowest->input,
                                   next == kNoTime ? "has had no row yet" : "is furthest behind");
  } else if (!sources.empty()) {
    idleness.held_by = "the lack of new rows: every partition is idle";
  }
  for (const auto& [input, front] : awaited) {
    if (front.time() >= next) continue;
    next = front.time();
    if (job.slowest_active) idleness.awaited = input;
    idleness.held_by =
        fmt::format("input '{}', which has paused, and which a join waits for", input);
  }
  const int64_t last = progress.watermark_ms().value_or(kNoTime);
  const bool awaits_table = !sources.empty() && LeavesChanges(topology, progress, view, plan);
  if (awaits_table) idleness.held_by = "a table that has changes still to read";
  if (next < last || awaits_table) next = last;
  if (last != kNoTime) plan.set_last_watermark_ms(last);
  if (next != kNoTime) plan.set_watermark_ms(next);
  for (const auto& [id, passed] : idle) {
    if (next > std::max(last, passed)) idleness.passed.push_back(id);
  }
  return idleness;
}

void AddEventTimes(const Topology& topology, const JobProgress& progress, const InputView& view,
                   std::span<const proto::SliceResult* const> results, proto::LogEntry& commit) {
  const proto::BatchPlan& plan = *progress.unfinished();
  std::map<SourceId, int64_t> latest;
  const auto sources = TimedSources(topology, view);
  for (const auto& [id, options] : sources) {
    if (!progress.event_times().contains(id)) latest[id] = kNoTime;
  }
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i] == nullptr || !results[i]->has_event_time_ms()) continue;
    const SourceId id = IdOf(plan.slices(static_cast<int>(i)).source());
    int64_t& time = latest.try_emplace(id, kNoTime).first->second;
    time = std::max(time, results[i]->event_time_ms());
  }
  for (const std::string& input : AwaitedInputs(topology))
    RestartIdleClocks(input, progress, plan, latest);
  for (auto& [id, time] : latest) {
    if (const auto source = sources.find(id); source != sources.end()) {
      time = std::max(time, LatestTime(topology, progress, id, *source->second, plan));
    }
    proto::EventTime& shown = *commit.add_event_times();
    *shown.mutable_source() = SourceOf(id);
    shown.set_active_ms(ClockAfter(plan));
    if (time != kNoTime) shown.set_event_time_ms(time);
  }
}

}  // namespace weir::driver
