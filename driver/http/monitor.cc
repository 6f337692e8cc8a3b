#include "driver/http/monitor.h"

#include <algorithm>
#include <utility>

#include "common/blocks.h"

namespace weir::driver {
namespace {

constexpr size_t kMaxPoints = 600;
constexpr size_t kMaxBatches = 1000;
constexpr size_t kMaxDetails = 30'000;
constexpr size_t kMaxFailures = 20;

size_t DetailsIn(const BatchStatus& batch) {
  size_t count = batch.tasks.size();
  for (const TaskReport& task : batch.tasks) count += task.inputs.size();
  return count;
}

void SurveyInputs(const Coordinator& coordinator, Overview& overview) {
  for (const auto& [id, partition] : coordinator.view()) {
    const int64_t lag = LagOf(coordinator.progress(), id, partition);
    overview.partitions.push_back({id, PositionOf(coordinator.progress(), id, partition),
                                   partition.end, lag,
                                   partition.leader.empty() ? "" : partition.leader.front()});
    overview.lag += lag;
  }
  coordinator.progress().ForEachUncommitted([&overview](const proto::Slice& slice) {
    if (!IsFromKafka(slice.source())) overview.lag += slice.until() - slice.from();
  });
}

void SurveyRates(const Coordinator& coordinator, const RateController& controller,
                 Overview& overview) {
  const RateLimits& limits = coordinator.rates();
  std::optional<double> cap = limits.max_rate;
  const InputView& view = coordinator.view();
  const auto has_cap = [](const auto& entry) { return entry.second.max_rate.has_value(); };
  if (!view.empty() && std::ranges::all_of(view, has_cap)) {
    double sum = 0;
    for (const auto& [id, partition] : view) sum += *partition.max_rate;
    cap = std::min(sum, cap.value_or(sum));
  }
  overview.capped = limits.max_rate || std::ranges::any_of(view, has_cap);
  overview.rate_limit = cap;
  if (!limits.backpressure) return;
  const double rate =
      static_cast<double>(controller.allowance()) / absl::ToDoubleSeconds(controller.period());
  overview.rate_limit = std::min(rate, cap.value_or(rate));
}

}  // namespace

JobStatus Monitor::Status() const {
  const MutexLock lock(mutex_);
  return status_;
}

JobStatus::Role Monitor::Role() const {
  const MutexLock lock(mutex_);
  return status_.role;
}

void Monitor::SetStandby(bool standby) {
  const MutexLock lock(mutex_);
  status_.role = standby ? JobStatus::Role::kStandby : JobStatus::Role::kStarting;
}

void Monitor::OnLeading(const std::string& job_id, const Topology& topology, absl::Time now) {
  const MutexLock lock(mutex_);
  status_.role = JobStatus::Role::kLeader;
  status_.job_id = job_id;
  status_.last_progress = now;
  for (const std::string& name : topology.counters()) status_.totals.counters[name] = 0;
  for (const Stage& stage : topology.stages()) {
    StageStatus& shown =
        status_.stages.emplace_back(StageStatus{stage.name, {}, stage.parents, stage.sql});
    for (const NodeId id : stage.nodes) {
      const Node& node = topology.node(id);
      shown.operators.push_back(node.is<ShuffleWriteNode>() ? "shuffle"
                                : node.name.empty()         ? node.verb
                                                            : node.verb + " " + node.name);
    }
  }
}

void Monitor::AddFailure(Failure failure) {
  status_.failures.push_back(std::move(failure));
  if (status_.failures.size() > kMaxFailures) status_.failures.pop_front();
}

void Monitor::OnEvent(const Coordinator& coordinator, const ExecutorEvent& event, absl::Time now) {
  if (event.kind == ExecutorEvent::Kind::kMessage)
    OnMessage(coordinator, event.executor, event.message, now);
  if (event.kind == ExecutorEvent::Kind::kLost) OnExecutorGone(coordinator, event.executor, now);
}

void Monitor::OnMessage(const Coordinator& coordinator, ExecutorId id,
                        const proto::ToDriver& message, absl::Time now) {
  const auto executor = coordinator.executors().find(id);
  if (executor == coordinator.executors().end()) return;
  if (message.has_usage()) usage_[id] = message.usage();
  const auto note = [&](const auto& outcome) {
    if (outcome.code() == 0 || outcome.code() == static_cast<int>(absl::StatusCode::kCancelled))
      return;
    const MutexLock lock(mutex_);
    ++status_.totals.failures;
    AddFailure({now, executor->second.address(), outcome.error()});
  };
  std::ranges::for_each(message.results(), note);
  note(message.ended());
}

void Monitor::OnExecutorGone(const Coordinator& coordinator, ExecutorId id, absl::Time now) {
  usage_.erase(id);
  // The coordinator has already forgotten one that it let go.
  const auto executor = coordinator.executors().find(id);
  if (executor == coordinator.executors().end()) return;
  const MutexLock lock(mutex_);
  ++status_.totals.lost_executors;
  AddFailure({now, executor->second.address(), "the executor was lost"});
}

void Monitor::Survey(const Coordinator& coordinator, const RateController& controller,
                     absl::Time now) {
  Overview overview;
  SurveyInputs(coordinator, overview);
  SurveyRates(coordinator, controller, overview);
  const Executors& executors = coordinator.executors();
  for (const auto& [id, ready] : executors) {
    overview.executors.push_back(
        {ready.address(), ready.host(), ready.slots(), coordinator.is_leaving(id), usage_[id]});
  }
  coordinator.receiver_tracker().ForEachReceiver([&](const std::string& input, int index,
                                                     std::optional<ExecutorId> executor) {
    overview.receivers.push_back({input, index, executor ? executors.at(*executor).address() : ""});
  });
  if (const BatchRun* run = coordinator.run())
    overview.running = {run->Timing(now), run->Tasks(now)};
  const MutexLock lock(mutex_);
  status_.now = std::move(overview);
}

void Monitor::OnBatchCompleted(BatchStatus batch, absl::Time now) {
  batch.report.inputs = std::vector<InputReport>();
  const BatchReport& report = batch.report;
  const MutexLock lock(mutex_);
  Totals& totals = status_.totals;
  totals.Add(report);
  for (const auto& [name, count] : report.counters) totals.counters[name] += count;
  totals.processing.Add(report.processing_time);
  totals.scheduling.Add(report.scheduling_delay);
  status_.last_progress = now;
  AddToTimeline(report);

  auto& batches = status_.batches;
  details_ += DetailsIn(batch);
  batches.push_back(std::make_shared<const BatchStatus>(std::move(batch)));
  while (batches.size() > kMaxBatches || (details_ > kMaxDetails && batches.size() > 1)) {
    details_ -= DetailsIn(*batches.front());
    batches.pop_front();
  }
}

void Monitor::OnRest(absl::Time now) {
  BatchReport nothing;
  nothing.time = now;
  const MutexLock lock(mutex_);
  status_.last_progress = now;
  AddToTimeline(nothing);
}

void Monitor::AddToTimeline(const BatchReport& report) {
  auto& points = status_.timeline;
  if (points.empty() || points.back().span >= absl::Seconds(1)) {
    points.push_back({points.empty() ? report.time - status_.interval : points.back().time, {}});
    if (points.size() > kMaxPoints) points.pop_front();
  }
  TimelinePoint& point = points.back();
  const absl::Duration step = std::max(report.time - point.time, absl::Milliseconds(1));
  point.time += step;
  point.span += step;
  point.records += report.records;
  point.processing_time = std::max(point.processing_time, report.processing_time);
  point.scheduling_delay = std::max(point.scheduling_delay, report.scheduling_delay);
  point.rate_limit = status_.now.rate_limit;
  point.lag = status_.now.lag;
}

}  // namespace weir::driver
