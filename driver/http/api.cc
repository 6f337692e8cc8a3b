#include "driver/http/api.h"

#include <array>
#include <ranges>

#include "common/clock.h"
#include "driver/batch_json.h"
#include "driver/http/verdict.h"

namespace weir::driver {
namespace {

constexpr size_t kListedBatches = 100;

template <typename Items, typename Convert>
Json ArrayOf(Items&& items, const Convert& convert) {
  Json array = Json::array();
  for (const auto& item : std::forward<Items>(items)) array.push_back(convert(item));
  return array;
}

template <typename T>
Json OrNull(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json OrNull(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json TaskJson(const TaskReport& task) {
  const auto input = [](const TaskReport::Input& read) {
    Json json = ToJson(read.range);
    json["block"] = OrNull(read.block);
    return json;
  };
  return {{"stage", task.stage},
          {"done", task.done},
          {"inputs", ArrayOf(task.inputs, input)},
          {"executor", OrNull(task.executor)},
          {"host", OrNull(task.host)},
          {"local", OrNull(task.local)},
          {"start_ms", Milliseconds(task.start)},
          {"time_ms", Milliseconds(task.time)},
          {"busy_ms", Milliseconds(task.busy)},
          {"records", task.records},
          {"failures", task.failures},
          {"error", OrNull(task.error)}};
}

Json BatchJson(const BatchStatus& batch, bool done, bool with_tasks) {
  Json json = ToJson(batch.report);
  int failures = 0;
  for (const TaskReport& task : batch.tasks) failures += task.failures;
  json.update({{"done", done}, {"task_count", batch.tasks.size()}, {"failures", failures}});
  if (with_tasks) json["tasks"] = ArrayOf(batch.tasks, TaskJson);
  return json;
}

Json StageJson(const StageStatus& stage) {
  return {{"name", stage.name},
          {"operators", stage.operators},
          {"parents", stage.parents},
          {"sql", stage.sql}};
}

Json ExecutorJson(const ExecutorStatus& executor) {
  return {{"address", executor.address},
          {"host", executor.host},
          {"slots", executor.slots},
          {"leaving", executor.leaving},
          {"block_memory_bytes", executor.usage.block_memory_bytes()},
          {"block_disk_bytes", executor.usage.block_disk_bytes()},
          {"state_bytes", executor.usage.state_bytes()}};
}

Json ReceiverJson(const ReceiverStatus& receiver) {
  return {{"input", receiver.input},
          {"index", receiver.index},
          {"executor", OrNull(receiver.executor)}};
}

Json FailureJson(const Failure& failure) {
  return {{"time_ms", absl::ToUnixMillis(failure.time)},
          {"executor", failure.executor},
          {"error", failure.text}};
}

Json PartitionJson(const PartitionStatus& partition) {
  return {{"input", partition.id.input},
          {"topic", partition.id.partition.topic},
          {"partition", partition.id.partition.partition.value()},
          {"position", partition.position.value()},
          {"end", partition.end ? Json(partition.end->value()) : Json()},
          {"lag", partition.lag},
          {"leader", OrNull(partition.leader)}};
}

Json PointJson(const TimelinePoint& point) {
  return {{"time_ms", absl::ToUnixMillis(point.time)},
          {"rate", point.rate()},
          {"rate_limit", OrNull(point.rate_limit)},
          {"processing_ms", Milliseconds(point.processing_time)},
          {"scheduling_ms", Milliseconds(point.scheduling_delay)},
          {"lag", point.lag}};
}

Json StatusJson(const JobStatus& status) {
  constexpr std::array kRoles = {"starting", "standby", "leader"};
  constexpr std::array kStates = {"waiting", "keeping_up", "catching_up", "behind", "stalled"};
  const Verdict verdict = Judge(status, Now());
  const Totals& totals = status.totals;
  return {{"program", status.program},
          {"job_id", OrNull(status.job_id)},
          {"role", kRoles[static_cast<size_t>(status.role)]},
          {"state", kStates[static_cast<size_t>(verdict.state)]},
          {"verdict", verdict.sentence},
          {"interval_ms", Milliseconds(status.interval)},
          {"lag", status.now.lag},
          {"batches", totals.processing.count},
          {"records", totals.records},
          {"bad_records", totals.bad_records},
          {"bad_rows", totals.bad_rows},
          {"late_rows", totals.late_rows},
          {"lost_offsets", totals.lost_offsets},
          {"counters", totals.counters},
          {"stages", ArrayOf(status.stages, StageJson)},
          {"executors", ArrayOf(status.now.executors, ExecutorJson)},
          {"receivers", ArrayOf(status.now.receivers, ReceiverJson)},
          {"failures", ArrayOf(status.failures | std::views::reverse, FailureJson)}};
}

std::optional<Json> Resource(const JobStatus& status, std::string_view resource) {
  if (resource == "status") return StatusJson(status);
  if (resource == "partitions") return ArrayOf(status.now.partitions, PartitionJson);
  if (resource == "timeline") return ArrayOf(status.timeline, PointJson);
  const std::optional<BatchStatus>& running = status.now.running;
  if (resource == "batches") {
    Json list = ArrayOf(status.batches | std::views::reverse | std::views::take(kListedBatches),
                        [](const auto& batch) { return BatchJson(*batch, true, false); });
    if (running) list.insert(list.begin(), BatchJson(*running, false, false));
    return list;
  }
  const auto is_wanted = [resource](const BatchStatus& batch) {
    return resource == "batches/" + std::to_string(batch.report.id.value());
  };
  for (const auto& batch : status.batches) {
    if (is_wanted(*batch)) return BatchJson(*batch, true, true);
  }
  if (running && is_wanted(*running)) return BatchJson(*running, false, true);
  return std::nullopt;
}

}  // namespace

std::optional<std::string> ApiJson(const JobStatus& status, std::string_view resource) {
  const std::optional<Json> json = Resource(status, resource);
  if (!json) return std::nullopt;
  // An error may quote a record, which need not be UTF-8.
  return json->dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace weir::driver
