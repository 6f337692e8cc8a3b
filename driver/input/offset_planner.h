#ifndef WEIR_DRIVER_INPUT_OFFSET_PLANNER_H_
#define WEIR_DRIVER_INPUT_OFFSET_PLANNER_H_

#include <cstddef>
#include <limits>
#include <map>
#include <optional>

#include "absl/time/time.h"
#include "common/settings.h"
#include "driver/checkpoint/job_state.h"
#include "driver/input/partition_view.h"
#include "driver/rate/rate_controller.h"
#include "driver/rate/share.h"

namespace weir::driver {

// Chooses each batch's offset ranges, within the caps and the controller's allowance.
class OffsetPlanner {
 public:
  // Both must outlive it.
  OffsetPlanner(const Settings& settings, const RateController& controller)
      : settings_(settings), controller_(controller) {}

  // Plans the batch after the last committed one.
  proto::BatchPlan Plan(const JobState& state, const InputView& view, absl::Time tick);

  // Keeps backpressure from growing batches past half of --shuffle_mb.
  void ObserveShuffle(const proto::BatchPlan& plan, int64_t peak_bytes);

 private:
  const Settings& settings_;
  const RateController& controller_;
  std::optional<absl::Time> last_tick_;
  TokenBucket total_cap_;
  std::map<SourceId, TokenBucket> partition_caps_;
  size_t turn_ = 0;
  int64_t shuffle_allowance_ = std::numeric_limits<int64_t>::max();
};

// Whether every partition has been processed up to its end.
bool CaughtUp(const JobState& state, const InputView& view);

}  // namespace weir::driver

#endif  // WEIR_DRIVER_INPUT_OFFSET_PLANNER_H_
