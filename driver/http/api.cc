#include "driver/http/api.h"

#include <array>
#include <ranges>

#include "absl/strings/numbers.h"
#include "driver/batch_json.h"
#include "driver/http/verdict.h"

namespace weir::driver {
namespace {

constexpr size_t kListedBatches = 100;
constexpr size_t kListedExamples = 5;  // Of each kind.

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
Json OrNull(const TaskReport::Name& name) { return name ? OrNull(*name) : Json(); }
Json OrNull(std::optional<BatchId> id) { return id ? Json(id->value()) : Json(); }
Json OrNull(std::optional<Offset> offset) { return offset ? Json(offset->value()) : Json(); }
Json OrNull(std::optional<absl::Duration> time) {
  return time ? Json(Milliseconds(*time)) : Json();
}

Json TaskJson(const TaskReport& task) {
  const auto input = [](const TaskReport::Input& read) {
    Json json = ToJson(read.range());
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
  json.update({{"done", done},
               {"task_count", batch.tasks.size() + batch.tasks_left_off},
               {"failures", batch.failures},
               {"slow", batch.slow},
               {"late_example", OrNull(batch.late_example)},
               {"bad_example", OrNull(batch.bad_example)}});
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
          {"executor", OrNull(receiver.executor)},
          {"error", OrNull(receiver.error)}};
}

Json FailureJson(const Failure& failure) {
  return {{"time_ms", absl::ToUnixMillis(failure.time)},
          {"executor", failure.executor},
          {"error", failure.text},
          {"batch", OrNull(failure.batch)},
          {"count", failure.count}};
}

Json LeftOutJson(const BatchHistory& history) {
  Json examples = Json::array();
  for (const BatchHistory::Shelf shelf : {BatchHistory::kBad, BatchHistory::kLate}) {
    const bool late = shelf == BatchHistory::kLate;
    for (const BatchPointer& batch :
         history.on(shelf) | std::views::reverse | std::views::take(kListedExamples)) {
      const BatchReport& report = batch->report;
      examples.push_back({{"time_ms", absl::ToUnixMillis(report.time)},
                          {"batch", report.id.value()},
                          {"kind", late ? "late" : "bad"},
                          {"count", late ? report.late_rows : report.bad_records + report.bad_rows},
                          {"example", late ? batch->late_example : batch->bad_example}});
    }
  }
  return examples;
}

Json PartitionJson(const PartitionStatus& partition) {
  return {{"input", partition.id.input},
          {"topic", partition.id.partition.topic},
          {"partition", partition.id.partition.partition.value()},
          {"position", partition.position.value()},
          {"end", OrNull(partition.end)},
          {"lag", OrNull(partition.lag())},
          {"leader", OrNull(partition.leader)},
          {"event_time_ms", OrNull(partition.event_time_ms)}};
}

Json PointJson(const TimelinePoint& point) {
  return {{"time_ms", absl::ToUnixMillis(point.time)},
          {"rate", point.rate()},
          {"rate_limit", OrNull(point.rate_limit)},
          {"processing_ms", OrNull(point.processing_time)},
          {"scheduling_ms", OrNull(point.scheduling_delay)},
          {"lag", OrNull(point.lag)},
          {"arrival_rate", OrNull(point.arrival_rate)},
          {"batch", OrNull(point.batch)}};
}

Json StatusJson(const JobStatus& status, absl::Time now) {
  constexpr std::array kRoles = {"starting", "standby", "leader"};
  constexpr std::array kStates = {"waiting", "keeping_up", "catching_up", "behind", "stalled"};
  const Verdict verdict = Judge(status, now);
  const Totals& totals = status.totals;
  return {{"program", status.program},
          {"job_id", OrNull(status.job_id)},
          {"role", kRoles[static_cast<size_t>(status.role)]},
          {"state", kStates[static_cast<size_t>(verdict.state)]},
          {"verdict", verdict.sentence},
          {"verdict_batch", OrNull(verdict.batch)},
          {"error", OrNull(status.error)},
          {"time_ms", absl::ToUnixMillis(now)},
          {"interval_ms", Milliseconds(status.interval)},
          {"lag", OrNull(status.now->lag)},
          {"arrival_rate", OrNull(status.arrival_rate)},
          {"rate", OrNull(status.rate)},
          {"catch_up_ms", OrNull(verdict.time_to_catch_up)},
          {"executors_needed", OrNull(verdict.executors_needed)},
          {"watermark_ms", OrNull(status.now->watermark_ms)},
          {"watermark_held_by", OrNull(status.now->watermark_held_by)},
          {"batches", totals.processing.count},
          {"records", totals.records},
          {"bad_records", totals.bad_records},
          {"bad_rows", totals.bad_rows},
          {"late_rows", totals.late_rows},
          {"lost_offsets", totals.lost_offsets},
          {"counters", totals.counters},
          {"stages", ArrayOf(status.stages, StageJson)},
          {"executors", ArrayOf(status.now->executors, ExecutorJson)},
          {"receivers", ArrayOf(status.now->receivers, ReceiverJson)},
          {"failures", ArrayOf(status.failures | std::views::reverse, FailureJson)},
          {"left_out", LeftOutJson(status.batches)}};
}

// The number that makes up the rest of `resource`, if it begins with `prefix`.
std::optional<BatchId> IdAfter(std::string_view prefix, std::string_view resource) {
  int64_t id = 0;
  const bool matches = resource.starts_with(prefix) &&
                       absl::SimpleAtoi(std::string(resource.substr(prefix.size())), &id);
  return matches ? std::optional(BatchId(id)) : std::nullopt;
}

std::optional<Json> Batches(const JobStatus& status, std::string_view resource) {
  const auto summary = [](const BatchPointer& batch) { return BatchJson(*batch, true, false); };
  if (resource == "batches/notable") return ArrayOf(status.batches.Notable(), summary);
  const std::vector<BatchPointer> kept = status.batches.All();
  const auto page_before = [&](BatchId id) {
    const auto is_newer = [id](const BatchPointer& batch) { return batch->report.id >= id; };
    const std::ranges::subrange older(std::ranges::find_if_not(kept, is_newer), kept.end());
    return ArrayOf(older | std::views::take(kListedBatches), summary);
  };
  if (const auto id = IdAfter("batches/before/", resource)) return page_before(*id);
  const BatchPointer& running = status.running;
  if (resource == "batches") {
    Json list = page_before(BatchId(INT64_MAX));
    if (running) list.insert(list.begin(), BatchJson(*running, false, false));
    return list;
  }
  const std::optional<BatchId> id = IdAfter("batches/", resource);
  // One that is replayed is both running and kept.
  if (running && running->report.id == id) return BatchJson(*running, false, true);
  for (const BatchPointer& batch : kept) {
    if (batch->report.id == id) return BatchJson(*batch, true, true);
  }
  return std::nullopt;
}

std::optional<Json> Resource(const JobStatus& status, std::string_view resource, absl::Time now) {
  if (resource == "status") return StatusJson(status, now);
  if (resource == "partitions") return ArrayOf(status.now->partitions, PartitionJson);
  if (resource == "timeline") return ArrayOf(status.timeline.points(), PointJson);
  return Batches(status, resource);
}

}  // namespace

std::optional<std::string> ApiJson(const JobStatus& status, std::string_view resource,
                                   absl::Time now) {
  const std::optional<Json> json = Resource(status, resource, now);
  if (!json) return std::nullopt;
  // An error may quote a record, which need not be UTF-8.
  return json->dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace weir::driver
