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

std::string Roughly(absl::Duration time) {
  const double ms = absl::ToDoubleMilliseconds(time);
  return ms < 999.5 ? fmt::format("{:.3g} ms", ms) : fmt::format("{:.1f} s", ms / 1000);
}

auto Recent(const JobStatus& status) {
  return status.batches | std::views::reverse | std::views::take(kBatches);
}

absl::Duration UsualTime(const JobStatus& status) {
  std::vector<absl::Duration> times;
  for (const auto& batch : Recent(status)) times.push_back(batch->report.processing_time);
  std::ranges::sort(times);
  return times.empty() ? absl::ZeroDuration() : times[times.size() / 2];
}

// The stage that takes longest, and the partition that it spends most of that on, if there is one.
std::string Bottleneck(const JobStatus& status) {
  std::vector<absl::Duration> spans(status.stages.size());
  std::vector<std::map<TopicPartition, absl::Duration>> work(spans.size());
  for (const auto& batch : Recent(status)) {
    std::vector<absl::Duration> longest(spans.size());
    for (const TaskReport& task : batch->tasks) {
      longest[task.stage] = std::max(longest[task.stage], task.time);
      double offsets = 0;
      const auto size = [](const OffsetRange& range) {
        return static_cast<double>(range.until - range.from);
      };
      for (const auto& input : task.inputs) offsets += size(input.range);
      for (const auto& input : task.inputs) {
        work[task.stage][input.range.source] += task.busy * (size(input.range) / offsets);
      }
    }
    for (size_t stage = 0; stage < spans.size(); ++stage) spans[stage] += longest[stage];
  }
  const auto stage = static_cast<size_t>(std::ranges::max_element(spans) - spans.begin());
  std::string text = "most of the time goes to " + status.stages[stage].name;
  absl::Duration total;
  for (const auto& [source, time] : work[stage]) total += time;
  for (const auto& [source, time] : work[stage]) {
    if (status.now.partitions.size() > 1 && 3 * time > 2 * total) text += ", on " + ToText(source);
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
  if (task->inputs.size() == 1) text += fmt::format(" by {}", task->inputs.front().range.source);
  if (!task->executor.empty()) text += " on executor " + task->executor;
  return task->error.empty() ? text + "." : fmt::format("{}: {:.300}.", text, task->error);
}

Verdict JudgeProgress(const JobStatus& status) {
  const auto points = status.timeline | std::views::reverse | std::views::take(kPoints);
  TimelinePoint sum{};
  for (const TimelinePoint& point : points) {
    sum.records += point.records;
    sum.span += point.span;
  }
  const absl::Duration usual = UsualTime(status);
  const std::string pace =
      fmt::format("batches take {} of their {}", Roughly(usual), Roughly(status.interval));
  // What is on its way into a batch is no backlog.
  const absl::Duration slack =
      absl::Seconds(1) +
      (status.now.receivers.empty() ? absl::ZeroDuration() : 2 * status.block_interval);
  const int64_t lag = status.timeline.back().lag;
  if (static_cast<double>(lag) <= sum.rate() * absl::ToDoubleSeconds(slack)) {
    if (usual <= 1.5 * status.interval)
      return {State::kKeepingUp, "The job keeps up: " + pace + "."};
    // Steadily long batches are only late. Ones that have doubled are running away.
    const bool growing = usual > 2 * points.back().processing_time;
    return {
        growing ? State::kBehind : State::kKeepingUp,
        fmt::format("The job {}: {}, and {}.", growing ? "is falling behind" : "keeps up, but late",
                    pace, Bottleneck(status))};
  }
  const std::string cause = status.now.capped && usual < status.interval / 2
                                ? "its rate cap holds it back"
                                : Bottleneck(status);
  const bool shrinking = lag < points.back().lag || points.size() == 1;
  return {shrinking ? State::kCatchingUp : State::kBehind,
          fmt::format("The job is {}, with {} records to go: {}.",
                      shrinking ? "catching up" : "falling behind", lag, cause)};
}

}  // namespace

Verdict Judge(const JobStatus& status, absl::Time time) {
  if (status.role == JobStatus::Role::kStandby) {
    return {State::kWaiting, "This driver is a standby: another has the checkpoint."};
  }
  if (status.role == JobStatus::Role::kStarting) {
    return {State::kWaiting, "The job is starting: it waits for Kafka and its outputs."};
  }
  const Overview& now = status.now;
  if (status.batches.empty() && std::ssize(now.executors) < status.min_executors) {
    return {State::kWaiting, fmt::format("The job waits for executors: it has {} of {}.",
                                         now.executors.size(), status.min_executors)};
  }
  if (now.executors.empty()) return {State::kStalled, "The job has no executor."};
  const absl::Duration patience =
      std::max({absl::Seconds(2), 2 * status.interval, 4 * UsualTime(status)});
  if (now.running && now.running->report.processing_time > patience) {
    return {State::kStalled, Stall(status, *now.running)};
  }
  for (const PartitionStatus& partition : now.partitions) {
    if (partition.end) continue;
    return {State::kStalled,
            fmt::format("Kafka gives no end offset for {}.", partition.id.partition)};
  }
  if (status.batches.empty()) return {State::kWaiting, "The job is on its first batch."};
  if (const absl::Duration idle = time - status.last_progress; idle > patience + status.interval) {
    return {State::kStalled,
            fmt::format("No batch has finished for {}: the driver waits for Kafka, the checkpoint "
                        "or a move of state.",
                        Roughly(idle))};
  }
  return JudgeProgress(status);
}

}  // namespace weir::driver
