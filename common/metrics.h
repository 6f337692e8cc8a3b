// One scrape's worth of Prometheus metrics. docs/metrics.md lists them.

#ifndef WEIR_COMMON_METRICS_H_
#define WEIR_COMMON_METRICS_H_

#include <prometheus/metric_family.h>

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/time/time.h"

namespace weir {

struct DurationHistogram {
  static constexpr std::array kBounds = {.001, .0025, .005, .01, .025, .05, .1, .25,
                                         .5,   1.,    2.5,  5.,  10.,  30., 60.};

  void Add(absl::Duration duration);

  std::array<uint64_t, kBounds.size()> at_most{};
  uint64_t count = 0;
  absl::Duration sum;
};

// Add the series of one name one after the other. For one thread.
class Metrics {
 public:
  using Labels = std::vector<prometheus::ClientMetric::Label>;

  template <typename Number>
  void Gauge(const char* name, const char* help, Number value, Labels labels = {}) {
    Add(name, help, prometheus::MetricType::Gauge, std::move(labels)).gauge.value =
        static_cast<double>(value);
  }

  template <typename Number>
  void Total(const char* name, const char* help, Number value, Labels labels = {}) {
    Add(name, help, prometheus::MetricType::Counter, std::move(labels)).counter.value =
        static_cast<double>(value);
  }

  void Histogram(const char* name, const char* help, const DurationHistogram& durations);

  // With those of the process itself.
  std::string Text() &&;

 private:
  prometheus::ClientMetric& Add(const char* name, const char* help, prometheus::MetricType type,
                                Labels labels);

  std::vector<prometheus::MetricFamily> families_;
};

}  // namespace weir

#endif  // WEIR_COMMON_METRICS_H_
