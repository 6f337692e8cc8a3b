#ifndef WEIR_DRIVER_RATE_PID_ESTIMATOR_H_
#define WEIR_DRIVER_RATE_PID_ESTIMATOR_H_

#include <cstdint>
#include <optional>

namespace weir::driver {

// Spark Streaming's rate estimator. Given whole milliseconds it returns the same doubles, bit for
// bit, so the order of its arithmetic matters. Rates are in records a second.
class PidEstimator {
 public:
  struct Options {
    double batch_interval_ms = 0;
    double proportional = 1;
    double integral = 0.2;
    double derivative = 0;
    double min_rate = 0;
  };

  struct Step {
    double time_ms = 0;  // When the batch ended.
    int64_t records = 0;
    double processing_ms = 0;
    double scheduling_ms = 0;
  };

  explicit PidEstimator(const Options& options) : options_(options) {}

  // Ignores a step that is out of order, empty or instant, and returns nothing for it. The first
  // that it accepts only sets the starting point, and returns nothing either.
  std::optional<double> Update(const Step& step);

 private:
  Options options_;
  double last_time_ms_ = -1;
  double last_error_ = 0;
  std::optional<double> rate_;
};

}  // namespace weir::driver

#endif  // WEIR_DRIVER_RATE_PID_ESTIMATOR_H_
