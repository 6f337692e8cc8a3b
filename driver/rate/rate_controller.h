#ifndef WEIR_DRIVER_RATE_RATE_CONTROLLER_H_
#define WEIR_DRIVER_RATE_RATE_CONTROLLER_H_

#include <cstdint>
#include <optional>

#include "absl/time/time.h"
#include "driver/rate/pid_estimator.h"
#include "weir/batch.h"

namespace weir::driver {

// Turns finished batches into the size of the next one. Not thread-safe.
//
// The estimator takes a batch's whole time to be proportional to its size. Where a batch costs
// more than the interval however small it is, aiming at the interval would shrink batches to
// nothing. So this also estimates that fixed cost, and aims at twice it if that is longer.
class RateController {
 public:
  // A sink's lane commits only if it gets a row, so the fixed cost goes on growing until a batch
  // has a record for each of `sink_lanes`.
  RateController(absl::Duration interval, int64_t first_batch_records, int64_t sink_lanes = 1);

  void OnBatchCompleted(const BatchReport& report);

  // How many offsets the next batch may cover. At least one.
  int64_t allowance() const { return allowance_; }

  // How long the next batch should take.
  absl::Duration budget() const;

 private:
  struct Sample {
    double offsets = 0;
    absl::Duration time;
  };

  void EstimateFixedCost(const Sample& sample);

  const absl::Duration interval_;
  const double sink_lanes_;
  PidEstimator estimator_;
  int64_t allowance_;
  absl::Duration fixed_cost_;
  std::optional<Sample> anchor_;
};

}  // namespace weir::driver

#endif  // WEIR_DRIVER_RATE_RATE_CONTROLLER_H_
