#ifndef WEIR_DRIVER_SCHEDULER_RECEIVER_TRACKER_H_
#define WEIR_DRIVER_SCHEDULER_RECEIVER_TRACKER_H_

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "driver/input/block_tracker.h"
#include "driver/rate/rate_controller.h"
#include "driver/rate/rate_limits.h"
#include "driver/scheduler/locations.h"
#include "driver/scheduler/retries.h"

namespace weir::driver {

// The driver's side of receiver mode: where each receiver runs, how fast, and what becomes of its
// blocks. Like the Coordinator that it is part of, it reads no clock and sends nothing.
//
// Each start of a receiver is a run, with a number of its own. An executor is always told all that
// it should be doing, so its orders need no answer.
class ReceiverTracker {
 public:
  using Orders = std::map<ExecutorId, proto::ReceiverOrders>;

  // The flags of the same names.
  struct Options {
    RateLimits rates;
    RetryLimits retries;
    absl::Duration block_interval;
    bool replicate_blocks = false;
    bool drain = false;
  };

  // All but `options` must outlive it.
  ReceiverTracker(const Options& options, const Topology& topology, const Executors& executors,
                  const JobProgress& progress, const InputView& view,
                  const RateController& controller, const ShuffleLimit& shuffle_limit, Epoch epoch);

  const BlockHolders& block_holders() const { return holders_; }

  void OnBlock(ExecutorId executor, const proto::BlockReport& report, absl::Time now);
  void OnEnded(const proto::ReceiverEnded& ended, absl::Time now);
  void OnExecutorLost(ExecutorId id);
  // The progress, the rate or the executors may be different.
  void OnChange() { changed_ = true; }
  // Has every receiver store its last block, and starts no more.
  void Finish();

  std::optional<proto::LogEntry> TakeUnlogged() { return tracker_.TakeUnlogged(); }
  // Adds waiting blocks to the plan, unless they are `held` back for a table.
  void Allocate(bool held, proto::BatchPlan& plan);

  // Starts and moves receivers. Returns nothing if the last orders still hold. Call it only when
  // nothing is unlogged.
  Orders Steer(const std::set<ExecutorId>& leaving, absl::Time now);
  absl::Time wake_time() const { return wake_time_; }

  // An error once a receiver has failed too often.
  const absl::Status& status() const { return status_; }
  bool has_receivers() const { return !receivers_.empty(); }
  bool receiving() const;
  bool has_waiting_blocks() const { return tracker_.waiting() > 0; }
  // Whether each of the job's own receivers has said that its source is used up.
  bool exhausted() const;
  // Whether the executor runs a receiver, or has a block that a batch may still read.
  bool DependsOn(ExecutorId id) const;

  // Calls `visit` with each one's input, index, and executor if it has one.
  template <typename Visit>
  void ForEachReceiver(const Visit& visit) const {
    for (const Receiver& each : receivers_) {
      visit(each.input->name, each.index,
            each.run ? std::optional(each.run->executor) : std::nullopt);
    }
  }

  // Tells, as of now, whether the block log still needs a block.
  std::function<bool(const proto::BlockId&)> LoggedBlockFilter() const;

 private:
  using Topics = std::map<std::string, int32_t>;  // With how many partitions each has.

  struct Run {
    int64_t number = 0;
    ExecutorId executor;
    Topics topics{};
    absl::Time started{};
    int64_t reported = 0;  // The sequence number of its last block.
    bool finishing = false;
  };

  struct Receiver {
    const Node* input = nullptr;
    int index = 0;
    std::optional<Run> run{};
    std::optional<ExecutorId> failed_on{};
    Retries retries{};
    absl::Time last_block = absl::InfinitePast();
    bool exhausted = false;
  };

  Receiver* Find(int64_t run);
  void End(Receiver& receiver, const absl::Status& why, absl::Time now);
  void Place(const std::set<ExecutorId>& leaving, absl::Time now);
  Topics TopicsOf(const Node& input) const;
  double TotalRate() const;
  proto::Retention Retention() const;
  proto::ReceiverOrders CommonOrders() const;

  const Options options_;
  const Executors& executors_;
  const InputView& view_;
  const RateController& controller_;
  const ShuffleLimit& shuffle_limit_;
  const Epoch epoch_;
  BlockHolders holders_;
  BlockTracker tracker_;
  std::vector<Receiver> receivers_;
  int64_t last_run_ = 0;
  bool changed_ = false;
  bool finishing_ = false;
  bool behind_ = false;  // The last batch could not take all the blocks.
  absl::Time wake_time_ = absl::InfiniteFuture();
  absl::Status status_;
};

}  // namespace weir::driver

#endif  // WEIR_DRIVER_SCHEDULER_RECEIVER_TRACKER_H_
