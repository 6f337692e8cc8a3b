// What can be read off a BatchRun.

#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "common/blocks.h"
#include "common/plan.h"
#include "driver/scheduler/batch_run.h"

namespace weir::driver {

int64_t BatchRun::InputOffsets() const {
  int64_t offsets = 0;
  for (const Task& task : tasks_ | std::views::join) {
    if (task.output && stages_[task.stage].input) offsets += task.size;
  }
  return offsets;
}

// What comes out of state is left out, since a smaller batch would not make it less.
int64_t BatchRun::PeakShuffleBytes() const {
  std::map<ExecutorId, int64_t> written;
  int64_t most_written = 0;
  int64_t most_read = 0;
  for (const Task& task : tasks_ | std::views::join) {
    if (!task.output || stages_[task.stage].follows_state) continue;
    if (!stages_[task.stage].input) most_read = std::max(most_read, task.size);
    int64_t& bytes = written[task.output->executor];
    for (const proto::TaskResult::Shuffle& shuffle : task.output->result.shuffles()) {
      for (const uint64_t size : shuffle.bucket_sizes()) bytes += static_cast<int64_t>(size);
    }
    most_written = std::max(most_written, bytes);
  }
  return most_written + most_read;
}

absl::Duration BatchRun::FoldableWork() const {
  absl::Duration work;
  for (const Task& task : tasks_ | std::views::join) {
    if (!task.output || task.slices.empty() || !stages_[task.stage].can_fold) continue;
    work += absl::Microseconds(task.output->result.busy_us() - task.output->result.lanes_us());
  }
  return work;
}

std::vector<const proto::SliceResult*> BatchRun::SliceResults() const {
  std::vector<const proto::SliceResult*> results(static_cast<size_t>(plan_.slices_size()));
  for (const Task& task : tasks_ | std::views::join) {
    for (size_t i = 0; task.output && i < task.slices.size(); ++i) {
      results[task.slices[i]] = &task.output->result.slices(static_cast<int>(i));
    }
  }
  return results;
}

std::vector<proto::Marker> BatchRun::Markers() const {
  std::vector<proto::Marker> markers;
  for (const Task& task : tasks_ | std::views::join) {
    if (!task.output) continue;
    const auto& reported = task.output->result.markers();
    markers.insert(markers.end(), reported.begin(), reported.end());
  }
  return markers;
}

std::vector<TaskReport> BatchRun::Tasks(absl::Time now) const {
  std::map<const Task*, ExecutorId> places;
  for (const auto& [number, attempt] : attempts_) places[attempt.task] = attempt.executor;
  std::unordered_map<std::string, TaskReport::Name> names;
  const auto share = [&names](const std::string& text) {
    TaskReport::Name& name = names[text];
    if (name == nullptr) name = std::make_shared<const std::string>(text);
    return name;
  };
  std::vector<TaskReport> reports;
  reports.reserve(static_cast<size_t>(std::ranges::distance(tasks_ | std::views::join)));
  for (const Task& task : tasks_ | std::views::join) {
    const int failures = task.retries.count() + task.losses;
    if (!task.output && task.running == 0 && failures == 0) continue;
    TaskReport& report = reports.emplace_back(TaskReport{.stage = task.stage,
                                                         .done = task.done,
                                                         .start = task.launched - *first_launch_,
                                                         .time = now - task.launched,
                                                         .failures = failures,
                                                         .error = task.error});
    for (const uint32_t index : task.slices) {
      const proto::Slice& slice = plan_.slices(static_cast<int>(index));
      report.inputs.push_back({share(slice.source().topic()),
                               PartitionId(slice.source().partition()), Offset(slice.from()),
                               Offset(slice.until()),
                               slice.has_block() ? share(BlockName(slice.block())) : nullptr});
    }
    if (task.done && task.output) {
      const Output& output = *task.output;
      report.executor = share(output.address);
      report.host = share(output.host);
      report.local = output.local;
      report.time = output.time_to_finish;
      report.busy = absl::Microseconds(output.result.busy_us());
      for (const auto& slice : output.result.slices()) report.records += slice.records();
    } else if (const auto place = places.find(&task); place != places.end()) {
      const proto::Ready& executor = context_.executors.at(place->second);
      report.executor = share(executor.address());
      report.host = share(executor.host());
      report.local = IsLocal(executor, task.leader);
    }
    if (task.leader.empty() || task.slices.empty()) report.local.reset();
  }
  return reports;
}

BatchReport BatchRun::Timing(absl::Time now) const {
  BatchReport report;
  report.id = BatchId(plan_.batch());
  report.time = absl::FromUnixMillis(plan_.time_ms());
  report.scheduling_delay = std::max(first_launch_.value_or(now) - report.time, absl::Duration());
  report.processing_time = now - first_launch_.value_or(now);
  if (plan_.has_watermark_ms()) report.watermark = absl::FromUnixMillis(plan_.watermark_ms());
  return report;
}

BatchReport BatchRun::Finish(absl::Time now) {
  BatchReport report = Timing(now);
  const std::vector<std::string>& counters = context_.topology.counters();
  for (const std::string& name : counters) report.counters[name] = 0;
  report.inputs.resize(static_cast<size_t>(plan_.slices_size()));
  for (StageId id = 0; id < stages_.size(); ++id) {
    int64_t size = 0;
    absl::Duration busy;
    for (const Task& task : tasks_[id]) {
      if (!task.output) continue;
      const Output& output = *task.output;
      size += task.size;
      busy += absl::Microseconds(output.result.busy_us());
      report.bad_rows += output.result.bad_rows();
      for (int i = 0; i < output.result.counters_size(); ++i) {
        report.counters[counters[static_cast<size_t>(i)]] += output.result.counters(i);
      }
      for (size_t i = 0; i < task.slices.size(); ++i) {
        const proto::SliceResult& result = output.result.slices(static_cast<int>(i));
        const proto::Slice& slice = plan_.slices(static_cast<int>(task.slices[i]));
        report.inputs[task.slices[i]] = {RangeOf(slice), result.records(), output.host,
                                         output.address,
                                         slice.has_block() ? BlockName(slice.block()) : ""};
        report.records += result.records();
        report.late_rows += result.late().count();
        report.lost_offsets += result.lost_offsets();
        report.bad_records += result.bad_records();
      }
    }
    placement_.Observe(id, size, busy);
  }
  return report;
}

}  // namespace weir::driver
