#include "driver/http/routes.h"

#include <filesystem>
#include <map>
#include <utility>

#include "common/clock.h"
#include "common/format.h"
#include "driver/http/api.h"
#include "driver/http/verdict.h"

namespace weir::driver {

// The files in page/, by name. The build generates it. Empty if there is no such file.
std::string_view PageFile(std::string_view name);

namespace {

double Timestamp(absl::Time time) { return absl::ToDoubleSeconds(time - absl::UnixEpoch()); }

void AddMetrics(const Monitor& monitor, Metrics& out) {
  const absl::Time now = Now();
  const JobStatus status = monitor.Status(now);
  const bool leader = status.role == JobStatus::Role::kLeader && status.error.empty();
  out.Gauge("weir_leader", "Whether this driver runs the job.", leader);
  if (!leader) return;
  const Totals& totals = status.totals;
  const Verdict verdict = Judge(status, now);
  out.Gauge("weir_keeping_up", "Whether the job keeps up.",
            verdict.state == Verdict::State::kKeepingUp);
  out.Gauge("weir_stalled", "Whether the job is stalled.",
            verdict.state == Verdict::State::kStalled);
  out.Total("weir_records_total", "Records in committed batches.", totals.records);
  out.Total("weir_bad_records_total", "Records that --on_bad_record left out.", totals.bad_records);
  out.Total("weir_bad_rows_total", "Rows that --on_bad_row left out.", totals.bad_rows);
  out.Total("weir_late_rows_total", "Rows from before the watermark.", totals.late_rows);
  out.Total("weir_lost_offsets_total", "Offsets that --on_data_loss skipped.", totals.lost_offsets);
  out.Total("weir_failures_total", "Failed attempts of tasks and receivers.", totals.failures);
  out.Total("weir_lost_executors_total", "Executors that went without handing over.",
            totals.lost_executors);
  for (const auto& [name, count] : totals.counters) {
    out.Total("weir_job_events_total", "The job's own counters.", count, {{"counter", name}});
  }
  out.Histogram("weir_batch_processing_seconds", "From a batch's first launch to its last result.",
                totals.processing);
  out.Histogram("weir_batch_scheduling_seconds", "From a batch's tick to its first launch.",
                totals.scheduling);
  out.Gauge("weir_batch_interval_seconds", "The time between batches.",
            absl::ToDoubleSeconds(status.interval));
  out.Gauge("weir_last_batch_timestamp_seconds", "When a batch last committed.",
            Timestamp(status.last_progress));
  if (status.now->watermark_ms) {
    out.Gauge("weir_watermark_timestamp_seconds", "How far event time has got.",
              Timestamp(absl::FromUnixMillis(*status.now->watermark_ms)));
  }
  if (status.arrival_rate) {
    out.Gauge("weir_arrival_rate", "The records a second that are added to the job's inputs.",
              *status.arrival_rate);
  }
  if (status.now->rate_limit) {
    out.Gauge("weir_rate_limit", "The records a second that the job may take.",
              *status.now->rate_limit);
  }
  out.Gauge("weir_executors", "Executors that have joined.", status.now->executors.size());
  if (verdict.executors_needed) {
    out.Gauge("weir_executors_needed", "Executors needed to keep up and to clear the lag.",
              *verdict.executors_needed);
  }
  for (const PartitionStatus& partition : status.now->partitions) {
    if (!partition.end) continue;
    out.Gauge("weir_partition_lag", "Offsets from the job's position to the partition's end.",
              *partition.lag(),
              {{"input", partition.id.input},
               {"topic", partition.id.partition.topic},
               {"partition", ToText(partition.id.partition.partition)}});
  }
}

std::optional<HttpBody> Find(Monitor& monitor, std::string_view path) {
  if (constexpr std::string_view kApi = "/api/v1/"; path.starts_with(kApi)) {
    const std::string_view resource = path.substr(kApi.size());
    if (resource == "status") monitor.OnWatched();
    const absl::Time now = Now();
    std::optional<std::string> json = ApiJson(monitor.Status(now), resource, now);
    if (!json) return std::nullopt;
    return HttpBody{"application/json", *std::move(json)};
  }
  if (path == "/") path = "/index.html";
  const std::string_view file = PageFile(path);
  if (file.empty()) return std::nullopt;
  const std::map<std::string, std::string> types = {{".css", "text/css"},
                                                    {".html", "text/html"},
                                                    {".js", "text/javascript"},
                                                    {".svg", "image/svg+xml"}};
  return HttpBody{types.at(std::filesystem::path(path).extension()) + "; charset=utf-8",
                  std::string(file)};
}

}  // namespace

HttpRoutes RoutesFor(Monitor& monitor) {
  return {.readiness = [&monitor] { return monitor.Readiness(); },
          .metrics = [&monitor](Metrics& out) { AddMetrics(monitor, out); },
          .other = [&monitor](std::string_view path) { return Find(monitor, path); }};
}

}  // namespace weir::driver
