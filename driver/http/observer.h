#ifndef WEIR_DRIVER_HTTP_OBSERVER_H_
#define WEIR_DRIVER_HTTP_OBSERVER_H_

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "driver/coordinator.h"
#include "driver/http/input_survey.h"
#include "driver/http/monitor.h"
#include "driver/http/receiver_health.h"
#include "driver/loop.h"
#include "driver/rate/executor_estimate.h"

namespace weir::driver {

// Keeps a Monitor up to date with a running job. It only reads the driver's parts, which must
// outlive it. For the driver's thread.
//
// A *survey* copies out every partition, executor and running task. The more of those a job has,
// the less often it gets one, so that watching stays a small share of the driver's work.
class Observer {
 public:
  // The flags of the same names.
  struct Options {
    absl::Duration batch_interval;
    absl::Duration block_interval;
    absl::Duration catch_up_time;
  };

  Observer(const Options& options, const Topology& topology, const Coordinator& coordinator,
           const RateController& controller, Monitor& monitor, absl::Time now);

  // Call it after each of the loop's steps. Most calls do nothing.
  void Tick(absl::Time now);

  // Call these before the coordinator hears, and before the message is sent.
  void OnEvent(const ExecutorEvent& event, absl::Time now);
  void OnOrders(const proto::ReceiverOrders& orders, absl::Time now) {
    receivers_.OnOrders(orders, now);
  }

  // The coordinator looks at the inputs only before a batch. When that is long ago, the driver
  // should look for the observer. `view` is empty if it could not.
  void OnCoordinatorLooked(absl::Time now);
  bool NeedsLook(absl::Time now) const { return now >= next_look_; }
  void OnLooked(std::optional<InputView> view, absl::Time now);

  // Call it before the rate controller hears.
  void OnBatchFinished(const BatchReport& report);
  // The batch's commit is durable.
  void OnBatchCommitted(command::Publish finished, absl::Time now);
  // A tick has passed with nothing to do.
  void OnRest(absl::Time now);

 private:
  void OnMessage(const proto::Ready& executor, const proto::ToDriver& message, absl::Time now);
  void OnFailure(const proto::Ready& executor, const std::string& text, absl::Time now);
  JobStatus::Limit LimitOf(int64_t offsets) const;
  void LearnCost(const BatchStatus& batch, absl::Time now);
  bool EndPoint(absl::Time time, bool stalled, JobStatus& status);
  void EndWorkingPoint(absl::Time tick, JobStatus& status);
  void Survey(absl::Time now);
  void SurveyRates(Overview& overview) const;
  int64_t Scale() const;
  absl::Duration LookPeriod() const;

  const Options options_;
  const Topology& topology_;
  const Coordinator& coordinator_;
  const RateController& controller_;
  Monitor& monitor_;

  InputSurvey inputs_;
  ReceiverHealth receivers_;
  ExecutorEstimate estimate_;
  std::map<ExecutorId, proto::Usage> usage_;
  std::optional<InputView> view_;  // If it is newer than the coordinator's.
  absl::Time looked_ = absl::InfinitePast();
  absl::Time next_look_ = absl::InfiniteFuture();
  absl::Time next_survey_ = absl::InfinitePast();

  // Of the batch that is running.
  int64_t failures_ = 0;
  std::string bad_example_;
  JobStatus::Limit limit_ = JobStatus::Limit::kOther;
  std::optional<int64_t> backlog_;

  bool has_timed_a_batch_ = false;
  std::deque<absl::Duration> times_;  // Of the latest batches.
  BatchPointer slowest_;              // Since the timeline's last point.
};

}  // namespace weir::driver

#endif  // WEIR_DRIVER_HTTP_OBSERVER_H_
