#ifndef WEIR_DRIVER_RATE_EXECUTOR_ESTIMATE_H_
#define WEIR_DRIVER_RATE_EXECUTOR_ESTIMATE_H_

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "absl/time/time.h"

namespace weir::driver {

// How many executors a job needs to keep up, and to clear its backlog in `catch_up_time`. It is
// damped, so that an autoscaler can follow it as it is. Not thread-safe.
//
// Stages run one after the other. A stage cannot end before its longest task does, and runs its
// tasks in waves if it has more than there are slots. The estimate is the fewest executors with
// which batches would take 70% of the time. If no number can do that, as with one hot partition, it
// is the fewest that come within a tenth of the best.
class ExecutorEstimate {
 public:
  // What one stage did in one batch. The times are those that its tasks spent in slots.
  struct StageWork {
    absl::Duration busy{};
    absl::Duration longest{};
    int64_t tasks = 0;
  };

  struct Load {
    double arrival_rate = 0;  // In offsets a second, since the last update.
    int64_t backlog = 0;
    double slots = 1;                  // Of an executor.
    std::optional<double> max_rate{};  // What the caps allow.
  };

  explicit ExecutorEstimate(absl::Duration catch_up_time) : catch_up_time_(catch_up_time) {}

  // Every batch must have the same stages.
  void OnBatch(int64_t offsets, std::span<const StageWork> stages, absl::Time now);
  void Update(const Load& load, absl::Time now);
  // The load is not known for now, so the wait before a change starts again.
  void Interrupt() { move_ = Move::kNone; }

  // At least one. Empty for the first tenth of `catch_up_time`.
  //
  // It rises once the need has been over a tenth higher for a tenth of `catch_up_time`. It falls
  // once the need has been over a tenth lower for all of that time.
  std::optional<int> needed() const { return needed_; }

 private:
  enum class Move : uint8_t { kNone, kUp, kDown };

  // Sums in which older batches count for less.
  struct StageSums {
    double busy = 0;
    double longest = 0;
    double tasks = 0;  // Each batch's, times its offsets.
  };

  double WeightAfter(absl::Duration time) const;
  double SecondsForAnOffset(double slots) const;
  int Need(double rate, double slots) const;
  void Damp(int need, absl::Time now);

  const absl::Duration catch_up_time_;
  std::vector<StageSums> stages_;
  double offsets_ = 0;
  absl::Time last_batch_ = absl::InfinitePast();
  double arrival_rate_ = 0;
  absl::Time last_update_ = absl::InfinitePast();

  std::optional<int> needed_;
  Move move_ = Move::kNone;
  absl::Time move_began_;
  int peak_ = 0;  // In the second half of a wait to move down.
};

}  // namespace weir::driver

#endif  // WEIR_DRIVER_RATE_EXECUTOR_ESTIMATE_H_
