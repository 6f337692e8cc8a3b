#include "driver/http/verdict.h"

#include <algorithm>
#include <ranges>
#include <vector>

#include "common/format.h"

namespace weir::driver {
namespace {

using State = Verdict::State;

// How many of the latest batches, and of the latest points, it goes by.
constexpr size_t kBatches = 9;
constexpr size_t kPoints = 6;
// A task that fails and then succeeds within this time has held nothing up.
constexpr absl::Duration kRetryTime = absl::Seconds(2);
// For a snapshot, and for the commit of the rows that it has staged.
constexpr absl::Duration kLongestSave = absl::Minutes(1);

std::string Roughly(absl::Duration time) {
  const double ms = absl::ToDoubleMilliseconds(time);
  if (ms < 999.5) return fmt::format("{:.3g} ms", ms);
  if (time < absl::Minutes(2)) return fmt::format("{:.1f} s", ms / 1000);
  return time < absl::Hours(2) ? fmt::format("{:.0f} minutes", absl::ToDoubleMinutes(time))
                               : fmt::format("{:.0f} hours", absl::ToDoubleHours(time));
}

// The stage that takes longest, and the partition that it spends most of that on, if there is one.
std::string Bottleneck(const JobStatus& status) {
  std::vector<absl::Duration> spans(status.stages.size());
  std::vector<std::map<TopicPartition, absl::Duration>> work(spans.size());
  for (const auto& batch : status.batches.on(BatchHistory::kRecent) | std::views::reverse |
                               std::views::take(kBatches)) {
    std::vector<absl::Duration> longest(spans.size());
    for (const TaskReport& task : batch->tasks) {
      longest[task.stage] = std::max(longest[task.stage], task.time);
      double offsets = 0;
      const auto size = [](const TaskReport::Input& input) {
        return static_cast<double>(input.until - input.from);
      };
      for (const auto& input : task.inputs) offsets += size(input);
      for (const auto& input : task.inputs) {
        work[task.stage][input.range().source] += task.busy * (size(input) / offsets);
      }
    }
    for (size_t stage = 0; stage < spans.size(); ++stage) spans[stage] += longest[stage];
  }
  const auto stage = static_cast<size_t>(std::ranges::max_element(spans) - spans.begin());
  std::string text = "most of the time goes to " + status.stages[stage].name;
  absl::Duration total;
  for (const auto& [source, time] : work[stage]) total += time;
  for (const auto& [source, time] : work[stage]) {
    if (status.now->partitions.size() > 1 && 3 * time > 2 * total) text += ", on " + ToText(source);
  }
  return text;
}

std::string Stall(const JobStatus& status, const BatchStatus& batch) {
  std::string text = fmt::format("Batch {} has been running for {}", batch.report.id,
                                 Roughly(batch.report.processing_time));
  const auto task = std::ranges::max_element(batch.tasks, {}, [](const TaskReport& candidate) {
    return std::tuple(!candidate.done, candidate.failures, candidate.time);
  });
  if (task == batch.tasks.end()) return text + ".";
  text += ", held up in " + status.stages[task->stage].name;
  if (task->inputs.size() == 1) text += fmt::format(" by {}", task->inputs.front().range().source);
  if (task->executor != nullptr) text += " on executor " + *task->executor;
  return task->error.empty() ? text + "." : fmt::format("{}: {:.300}.", text, task->error);
}

std::string CauseOfBacklog(const JobStatus& status) {
  using Limit = JobStatus::Limit;
  const bool has_time_left = status.usual_time < status.interval / 2;
  if (status.limit == Limit::kStall) return "it has just been stalled";
  if (status.limit == Limit::kFirstBatch) return "--first_batch_records limited its first batch";
  if (status.limit == Limit::kShuffleMemory) return "--shuffle_mb limits the size of its batches";
  if (status.limit == Limit::kCap && status.usual_time < status.interval)
    return "its rate cap holds it back";
  if (!has_time_left) return Bottleneck(status);
  if (status.limit == Limit::kBackpressure) return "backpressure is still raising its rate";
  return status.now->receivers.empty() ? "some partitions wait for others, as for a join or a table"
                                       : "its receivers read no faster";
}

Verdict JudgeBacklog(const JobStatus& status, int64_t lag) {
  const std::string cause = CauseOfBacklog(status);
  if (status.backlog.trend() != Backlog::Trend::kShrinking) {
    const bool growing = status.backlog.trend() == Backlog::Trend::kGrowing;
    return {State::kBehind, fmt::format("The job is {}, with {} records to go: {}.",
                                        growing ? "falling behind" : "behind", lag, cause)};
  }
  const absl::Duration left = absl::Seconds(static_cast<double>(lag) / -status.backlog.growth());
  return {State::kCatchingUp,
          fmt::format("The job is catching up, with {} records and about {} to go: {}.", lag,
                      Roughly(left), cause),
          std::nullopt, left};
}

Verdict JudgePace(const JobStatus& status) {
  const std::string pace = fmt::format("batches take {} of their {}", Roughly(status.usual_time),
                                       Roughly(status.interval));
  if (status.usual_time <= 1.5 * status.interval)
    return {State::kKeepingUp, "The job keeps up: " + pace + "."};
  // Steadily long batches are only late. Ones that have doubled are running away.
  const auto& points = status.timeline.points();
  const std::optional<absl::Duration> before =
      points[points.size() - std::min(points.size(), kPoints)].processing_time;
  const bool growing = before && status.usual_time > 2 * *before;
  return {
      growing ? State::kBehind : State::kKeepingUp,
      fmt::format("The job {}: {}, and {}.", growing ? "is falling behind" : "keeps up, but late",
                  pace, Bottleneck(status))};
}

bool IsHeldUp(const JobStatus& status, const BatchStatus& batch) {
  const auto is_failing = [](const TaskReport& task) { return !task.done && task.failures > 0; };
  const absl::Duration time = batch.report.processing_time;
  return time > status.patience() ||
         (time > kRetryTime && std::ranges::any_of(batch.tasks, is_failing));
}

// Why a leader that has its executors is not working. The likelier causes come first.
std::optional<std::string> FindStall(const JobStatus& status, absl::Time time) {
  const Overview& now = *status.now;
  if (now.executors.empty()) return "The job has no executor.";
  const bool current = time <= now.expires;
  const auto silent = std::ranges::find_if(now.partitions, &PartitionStatus::silent);
  if (current && silent != now.partitions.end()) {
    const auto others = std::ranges::count_if(now.partitions, &PartitionStatus::silent) - 1;
    return fmt::format("Kafka gives no end offset for {}{}.", silent->id.partition,
                       others > 0 ? fmt::format(" and {} more", others) : "");
  }
  if (current && status.running && IsHeldUp(status, *status.running))
    return Stall(status, *status.running);
  for (const ReceiverStatus& receiver : now.receivers) {
    if (receiver.error.empty()) continue;
    return fmt::format("Receiver {} of input '{}' has stored nothing since it failed: {:.300}.",
                       receiver.index, receiver.input, receiver.error);
  }
  if (!status.commit_error.empty())
    return fmt::format("An output cannot commit its rows: {:.300}.", status.commit_error);
  if (const absl::Duration open = time - status.commit_began; open > kLongestSave)
    return fmt::format("An output has been committing its rows for {}.", Roughly(open));
  if (const absl::Duration open = time - now.snapshot_began; current && open > kLongestSave) {
    return fmt::format("Executor {} has been saving its state or an output's rows for {}.",
                       now.snapshot_writer, Roughly(open));
  }
  const absl::Duration idle = time - status.last_progress;
  if (current && (status.totals.batches == 0 || idle <= status.patience() + status.interval))
    return std::nullopt;
  return fmt::format(
      "No batch has finished for {}: the driver waits for Kafka, the checkpoint or a move of "
      "state.",
      Roughly(idle));
}

}  // namespace

Verdict Judge(const JobStatus& status, absl::Time time) {
  std::optional<BatchId> stuck;
  if (status.running && (status.running->failures > 0 || IsHeldUp(status, *status.running)))
    stuck = status.running->report.id;
  if (!status.error.empty())
    return {State::kStalled, fmt::format("The job has failed: {}.", status.error), stuck};
  if (status.role == JobStatus::Role::kStandby) {
    return {State::kWaiting, "This driver is a standby: another has the checkpoint."};
  }
  if (status.role == JobStatus::Role::kStarting) {
    return {State::kWaiting, "The job is starting: it waits for Kafka and its outputs."};
  }
  const Overview& now = *status.now;
  if (status.totals.batches == 0 && std::ssize(now.executors) < status.min_executors) {
    return {State::kWaiting, fmt::format("The job waits for executors: it has {} of {}.",
                                         now.executors.size(), status.min_executors)};
  }
  if (std::optional<std::string> stall = FindStall(status, time))
    return {State::kStalled, *std::move(stall), stuck};
  if (status.totals.batches == 0) return {State::kWaiting, "The job is on its first batch."};
  Verdict verdict = status.backlog.trend() == Backlog::Trend::kNone
                        ? JudgePace(status)
                        : JudgeBacklog(status, now.lag.value_or(status.backlog.offsets()));
  verdict.executors_needed = status.executors_needed;
  return verdict;
}

}  // namespace weir::driver
