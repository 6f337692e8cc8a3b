#include "common/metrics.h"

#include <prometheus/text_serializer.h>
#include <unistd.h>

#include <ctime>
#include <fstream>
#include <limits>
#include <utility>

namespace weir {

void DurationHistogram::Add(absl::Duration duration) {
  ++count;
  sum += duration;
  for (size_t i = 0; i < kBounds.size(); ++i) {
    if (duration <= absl::Seconds(kBounds[i])) ++at_most[i];
  }
}

prometheus::ClientMetric& Metrics::Add(const char* name, const char* help,
                                       prometheus::MetricType type, Labels labels) {
  if (families_.empty() || families_.back().name != name)
    families_.push_back({name, help, type, {}});
  prometheus::ClientMetric& series = families_.back().metric.emplace_back();
  series.label = std::move(labels);
  return series;
}

void Metrics::Histogram(const char* name, const char* help, const DurationHistogram& durations) {
  auto& histogram = Add(name, help, prometheus::MetricType::Histogram, {}).histogram;
  histogram.sample_count = durations.count;
  histogram.sample_sum = absl::ToDoubleSeconds(durations.sum);
  for (size_t i = 0; i < durations.at_most.size(); ++i) {
    histogram.bucket.push_back({durations.at_most[i], DurationHistogram::kBounds[i]});
  }
  histogram.bucket.push_back({durations.count, std::numeric_limits<double>::infinity()});
}

std::string Metrics::Text() && {
  Total("process_cpu_seconds_total", "CPU time, user and system.",
        static_cast<double>(std::clock()) / CLOCKS_PER_SEC);
  int64_t pages = 0;
  int64_t resident = 0;
  std::ifstream("/proc/self/statm") >> pages >> resident;
  Gauge("process_resident_memory_bytes", "Memory in use.", resident * getpagesize());
  return prometheus::TextSerializer().Serialize(families_);
}

}  // namespace weir
