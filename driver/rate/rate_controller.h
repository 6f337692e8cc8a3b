#ifndef WEIR_DRIVER_RATE_RATE_CONTROLLER_H_
#define WEIR_DRIVER_RATE_RATE_CONTROLLER_H_

#include <cstdint>

#include "absl/time/time.h"
#include "driver/rate/cost_model.h"
#include "driver/rate/pid_estimator.h"
#include "weir/batch.h"

namespace weir::driver {

// Turns finished batches into the size of the next one. Not thread-safe.
//
// The estimator takes a batch's whole time to be proportional to its size. Where a batch costs
// more than the interval however small it is, aiming at the interval would shrink batches to
// nothing. So this also estimates that fixed cost, and aims at twice it if that is longer.
//
// Noise in such a job's times can look like a cost of its records, and hold batches at a size where
// the two cannot be told apart. So it aims higher the more noise there is, up to four times the
// fixed cost, and goes by the best rate of the latest batches instead of the last one's.
class RateController {
 public:
  // A sink's lane commits only if it gets a row, so the fixed cost goes on growing until a batch
  // has a record for each of `sink_lanes`.
  //
  // The budget never exceeds `longest_batch`. If the fixed cost leaves records less than a quarter
  // of that time, they get a quarter all the same: smaller batches would hardly be quicker.
  RateController(absl::Duration interval, int64_t first_batch_records, int64_t sink_lanes = 1,
                 absl::Duration longest_batch = absl::InfiniteDuration());

  // Executors stand idle while a plan is written to a bucket, which last took `write_time`. So that
  // a backlog loses little to that, the budget is at least ten times as long, up to a second.
  void OnBatchCompleted(const BatchReport& report, absl::Duration write_time = {});

  // How many offsets the next batch may cover. At least one.
  int64_t allowance() const { return allowance_; }

  // The same for a batch of receivers' blocks, which do not come evenly: twice the allowance, or
  // as much of that as fits in `longest_batch`. After a late batch it is only the allowance.
  int64_t burst_allowance() const;

  // How long the next batch should take at most.
  absl::Duration budget() const;

  // The expected time from one batch to the next, if each uses its allowance. The job can take
  // that many offsets in that time.
  absl::Duration period() const;

 private:
  // The budget, or longer if the fixed cost leaves too little of it.
  absl::Duration Aim() const;

  const absl::Duration interval_;
  const absl::Duration longest_batch_;
  const int64_t sink_lanes_;
  PidEstimator estimator_;
  CostModel costs_;
  int64_t allowance_;
  absl::Duration fixed_cost_;
  absl::Duration least_budget_ = interval_;
  bool last_was_late_ = false;
  // Whether it allows for noise as above: the fixed cost sets the budget, and batches are mostly
  // late or very uneven. Jobs that are on time keep to the interval.
  bool bold_ = false;
};

}  // namespace weir::driver

#endif  // WEIR_DRIVER_RATE_RATE_CONTROLLER_H_
