#include "driver/http/observer.h"

#include <algorithm>
#include <utility>
#include <vector>

namespace weir::driver {
namespace {

// Both are for a small job, and grow with Scale().
constexpr absl::Duration kSurveyPeriod = absl::Milliseconds(200);
constexpr absl::Duration kLookPeriod = absl::Milliseconds(1500);
constexpr size_t kSmallJob = 1000;  // In partitions and executors.
constexpr size_t kUsualBatches = 9;
constexpr int kSlowFactor = 3;

StageStatus StatusOf(const Stage& stage, const Topology& topology) {
  StageStatus shown{stage.name, {}, stage.parents, stage.sql};
  for (const NodeId id : stage.nodes) {
    const Node& node = topology.node(id);
    shown.operators.push_back(node.is<ShuffleWriteNode>() ? "shuffle"
                              : node.name.empty()         ? node.verb
                                                          : node.verb + " " + node.name);
  }
  return shown;
}

bool HasCap(const InputView::value_type& entry) { return entry.second.max_rate.has_value(); }

absl::Duration MedianTime(const std::deque<absl::Duration>& times) {
  std::vector<absl::Duration> sorted(times.begin(), times.end());
  std::ranges::sort(sorted);
  return sorted[sorted.size() / 2];
}

}  // namespace

Observer::Observer(const Options& options, const Topology& topology, const Coordinator& coordinator,
                   const RateController& controller, Monitor& monitor, absl::Time now)
    : options_(options),
      topology_(topology),
      coordinator_(coordinator),
      controller_(controller),
      monitor_(monitor),
      estimate_(options.catch_up_time) {
  monitor_.Update([&](JobStatus& status) {
    status.role = JobStatus::Role::kLeader;
    status.job_id = coordinator.progress().job_id();
    status.last_progress = now;
    for (const std::string& name : topology.counters()) status.totals.counters[name] = 0;
    for (const Stage& stage : topology.stages()) status.stages.push_back(StatusOf(stage, topology));
  });
}

int64_t Observer::Scale() const {
  const size_t size = coordinator_.view().size() + coordinator_.executors().size();
  return static_cast<int64_t>(1 + size / kSmallJob);
}

absl::Duration Observer::LookPeriod() const { return kLookPeriod * Scale(); }

void Observer::OnCoordinatorLooked(absl::Time now) {
  view_.reset();
  looked_ = now;
  next_look_ = now + LookPeriod();
}

void Observer::OnLooked(std::optional<InputView> view, absl::Time now) {
  next_look_ = now + LookPeriod();
  if (!view) return;
  view_ = std::move(view);
  looked_ = now;
  next_survey_ = now;
}

void Observer::OnEvent(const ExecutorEvent& event, absl::Time now) {
  if (event.kind == ExecutorEvent::Kind::kLost) usage_.erase(event.executor);
  // The coordinator has already forgotten one that it let go.
  const auto executor = coordinator_.executors().find(event.executor);
  if (executor == coordinator_.executors().end()) return;
  if (event.kind == ExecutorEvent::Kind::kLost) {
    monitor_.Update([](JobStatus& status) { ++status.totals.lost_executors; });
    return OnFailure(executor->second, "the executor was lost", now);
  }
  if (event.message.has_usage()) usage_[event.executor] = event.message.usage();
  OnMessage(executor->second, event.message, now);
}

void Observer::OnMessage(const proto::Ready& executor, const proto::ToDriver& message,
                         absl::Time now) {
  const auto count_failure = [this](int code) {
    if (code == 0 || code == static_cast<int>(absl::StatusCode::kCancelled)) return false;
    monitor_.Update([](JobStatus& status) { ++status.totals.failures; });
    return true;
  };
  const BatchRun* run = coordinator_.run();
  const bool is_batch = run != nullptr && run->purpose() == BatchRun::Purpose::kBatch;
  for (const proto::TaskResult& result : message.results()) {
    if (count_failure(result.code())) OnFailure(executor, result.error(), now);
    if (result.code() == 0 && is_batch && bad_example_.empty()) bad_example_ = result.bad_example();
  }
  if (message.has_ended()) receivers_.OnEnded(message.ended(), now);
  if (count_failure(message.ended().code())) {
    monitor_.AddFailure({now, std::nullopt, executor.address(), message.ended().error()});
  }
  if (message.has_block()) receivers_.OnBlock(message.block());
  for (const proto::Slice& slice : message.block().slices()) {
    if (!IsFromKafka(slice.source())) inputs_.OnStored(slice.until() - slice.from());
  }
}

// A replay or a chore holds up the next batch to commit, so their failures count as that batch's.
void Observer::OnFailure(const proto::Ready& executor, const std::string& text, absl::Time now) {
  std::optional<BatchId> batch;
  if (coordinator_.run() != nullptr) {
    batch = coordinator_.progress().committed_batch() + 1;
    ++failures_;
  }
  monitor_.AddFailure({now, batch, executor.address(), text});
}

JobStatus::Limit Observer::LimitOf(int64_t offsets) const {
  using Limit = JobStatus::Limit;
  if (coordinator_.rates().backpressure) {
    if (offsets >= controller_.allowance())
      return has_timed_a_batch_ ? Limit::kBackpressure : Limit::kFirstBatch;
    // This one has heard of the batch already, and moves a little with each.
    if (offsets >= coordinator_.shuffle_limit().allowance() / 10 * 9) return Limit::kShuffleMemory;
  }
  const bool capped =
      coordinator_.rates().max_rate || std::ranges::any_of(coordinator_.view(), HasCap);
  return capped ? Limit::kCap : Limit::kOther;
}

void Observer::OnBatchFinished(const BatchReport& report) {
  int64_t offsets = 0;
  for (const InputReport& input : report.inputs) offsets += input.range.until - input.range.from;
  // By the view that the batch was planned from: what has come since is not its to answer for.
  backlog_ = TotalLag(coordinator_.view(), coordinator_.progress());
  limit_ = backlog_ == 0 ? JobStatus::Limit::kOther : LimitOf(offsets);
  has_timed_a_batch_ |= offsets > 0;
}

void Observer::OnBatchCommitted(command::Publish finished, absl::Time now) {
  const BatchReport& done = finished.report;
  const bool slow = !times_.empty() && done.processing_time > options_.batch_interval &&
                    done.processing_time > kSlowFactor * MedianTime(times_);
  times_.push_back(done.processing_time);
  if (times_.size() > kUsualBatches) times_.pop_front();
  if (done.bad_records + done.bad_rows == 0) bad_example_.clear();
  finished.report.inputs = std::vector<InputReport>();
  const auto batch = std::make_shared<const BatchStatus>(
      BatchStatus{.report = std::move(finished.report),
                  .tasks = std::move(finished.tasks),
                  .failures = std::exchange(failures_, 0),
                  .slow = slow,
                  .late_example = std::move(finished.late_example),
                  .bad_example = std::exchange(bad_example_, "")});
  if (!batch->slow && batch->failures == 0) LearnCost(*batch, now);
  if (Scale() == 1 || now >= next_survey_) Survey(now);

  const BatchReport& report = batch->report;
  monitor_.Update([&](JobStatus& status) {
    Totals& totals = status.totals;
    totals.Add(report);
    for (const auto& [name, count] : report.counters) totals.counters[name] += count;
    totals.processing.Add(report.processing_time);
    totals.scheduling.Add(report.scheduling_delay);
    // After a stall, it does have to answer for that.
    const bool stalled = now - report.time > status.patience() + options_.batch_interval;
    if (stalled) backlog_.reset();
    status.running = nullptr;
    status.last_progress = now;
    status.usual_time = MedianTime(times_);
    status.limit = stalled ? JobStatus::Limit::kStall : limit_;
    status.batches.Add(batch);
    if (status.timeline.Add(report)) slowest_ = batch;
    EndWorkingPoint(stalled ? now : report.time, status);
  });
}

void Observer::OnRest(absl::Time now) {
  backlog_ = TotalLag(coordinator_.view(), coordinator_.progress());
  monitor_.Update([&](JobStatus& status) {
    status.last_progress = now;
    EndWorkingPoint(now, status);
  });
}

void Observer::LearnCost(const BatchStatus& batch, absl::Time now) {
  std::vector<ExecutorEstimate::StageWork> stages(topology_.stages().size());
  int64_t offsets = 0;
  for (const TaskReport& task : batch.tasks) {
    ExecutorEstimate::StageWork& stage = stages[task.stage];
    stage.busy += task.busy;
    stage.longest = std::max(stage.longest, task.busy);
    ++stage.tasks;
    for (const auto& input : task.inputs) offsets += input.until - input.from;
  }
  estimate_.OnBatch(offsets, stages, now);
}

bool Observer::EndPoint(absl::Time time, bool stalled, JobStatus& status) {
  const Timeline::Reading reading{
      status.running ? std::optional(status.running->report.id) : std::nullopt,
      status.now->rate_limit, status.now->lag, inputs_.arrivals(), stalled};
  if (!status.timeline.End(time, options_.batch_interval, reading)) return false;
  if (slowest_ != nullptr) status.batches.Chart(std::exchange(slowest_, nullptr));
  status.rate = status.timeline.Rate();
  status.arrival_rate = status.timeline.ArrivalRate();
  return true;
}

void Observer::EndWorkingPoint(absl::Time tick, JobStatus& status) {
  const bool ended = EndPoint(tick, /*stalled=*/false, status);
  const Overview& now = *status.now;
  const std::optional<int64_t> backlog = backlog_ ? backlog_ : now.lag;
  if (!backlog) {
    status.backlog.OnStall();
    return estimate_.Interrupt();
  }
  const absl::Duration transit =
      now.receivers.empty() ? absl::ZeroDuration() : 2 * options_.block_interval;
  status.backlog.Add(tick, *backlog, status.rate.value_or(0), transit);

  const std::optional<double> arrival_rate = status.timeline.points().back().arrival_rate;
  if (!ended || !arrival_rate || now.executors.empty()) return;
  double slots = 0;
  for (const ExecutorStatus& executor : now.executors) slots += executor.slots;
  slots /= static_cast<double>(now.executors.size());
  estimate_.Update({*arrival_rate, *backlog, slots, now.max_rate}, tick);
  status.executors_needed = estimate_.needed();
}

void Observer::Tick(absl::Time now) {
  // The coordinator's next step ends a run that has failed.
  const BatchRun* run = coordinator_.run();
  if (now < next_survey_ && (run == nullptr || run->status().ok())) return;
  Survey(now);
  monitor_.Update([&](JobStatus& status) {
    if (now - status.last_progress <= status.patience() + options_.batch_interval) return;
    const auto& points = status.timeline.points();
    if (!points.empty() && now - points.back().time < options_.batch_interval) return;
    EndPoint(now, /*stalled=*/true, status);
    status.backlog.OnStall();
    estimate_.Interrupt();
  });
}

void Observer::SurveyRates(Overview& overview) const {
  const RateLimits& limits = coordinator_.rates();
  std::optional<double> cap = limits.max_rate;
  const InputView& view = coordinator_.view();
  if (!view.empty() && std::ranges::all_of(view, HasCap)) {
    double sum = 0;
    for (const auto& [id, partition] : view) sum += *partition.max_rate;
    cap = std::min(sum, cap.value_or(sum));
  }
  overview.max_rate = overview.rate_limit = cap;
  if (!limits.backpressure) return;
  const double rate =
      static_cast<double>(controller_.allowance()) / absl::ToDoubleSeconds(controller_.period());
  overview.rate_limit = std::min(rate, cap.value_or(rate));
}

void Observer::Survey(absl::Time now) {
  next_survey_ = now + kSurveyPeriod * Scale();
  auto overview = std::make_shared<Overview>();
  if (looked_ != absl::InfinitePast()) overview->expires = looked_ + 4 * LookPeriod();
  inputs_.Take(view_ ? *view_ : coordinator_.view(), looked_, coordinator_.progress(), *overview);
  SurveyRates(*overview);
  overview->watermark_ms = coordinator_.progress().watermark_ms();
  overview->watermark_held_by = coordinator_.watermark_held_by();
  const Executors& executors = coordinator_.executors();
  for (const auto& [id, ready] : executors) {
    overview->executors.push_back(
        {ready.address(), ready.host(), ready.slots(), coordinator_.is_leaving(id), usage_[id]});
  }
  if (const auto writer = coordinator_.state_keeper().AwaitedWriter();
      writer && executors.contains(writer->first)) {
    overview->snapshot_writer = executors.at(writer->first).address();
    overview->snapshot_began = writer->second;
  }
  coordinator_.receiver_tracker().ForEachReceiver([&](const std::string& input, int index,
                                                      std::optional<ExecutorId> executor) {
    overview->receivers.push_back({input, index, executor ? executors.at(*executor).address() : "",
                                   receivers_.ErrorOf(input, index, now)});
  });
  BatchPointer running;
  if (const BatchRun* run = coordinator_.run()) {
    running = std::make_shared<const BatchStatus>(
        BatchStatus{.report = run->Timing(now), .tasks = run->Tasks(now), .failures = failures_});
  }
  monitor_.Update([&](JobStatus& status) {
    status.now = std::move(overview);
    status.running = std::move(running);
  });
}

}  // namespace weir::driver
