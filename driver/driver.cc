// A real driver: one thread that runs the Loop, with Kafka, gRPC and the system's clock as its
// host. Once the job has started, other threads talk to Kafka, and it waits for them only briefly.

#include "driver/driver.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <future>
#include <list>
#include <map>
#include <optional>
#include <utility>

#include "common/clock.h"
#include "common/fencing.h"
#include "common/hash.h"
#include "common/log.h"
#include "common/status.h"
#include "common/stop_signal.h"
#include "driver/checkpoint/adopt.h"
#include "driver/checkpoint/lease.h"
#include "driver/coordinator.h"
#include "driver/drain_bar.h"
#include "driver/http/observer.h"
#include "driver/http/routes.h"
#include "driver/input/inputs.h"
#include "driver/listener_bus.h"
#include "driver/loop.h"
#include "driver/options.h"
#include "driver/progress_log.h"
#include "driver/run_totals.h"
#include "driver/sessions.h"
#include "driver/two_phase_outputs.h"

namespace weir::driver {
namespace {

constexpr absl::Duration kHousekeepingPeriod = absl::Milliseconds(200);

void LogBatch(const BatchReport& report) {
  LogInfo("batch {}: {} records from {} ranges in {:.1f} ms{}", report.id, report.records,
          report.inputs.size(), absl::ToDoubleMilliseconds(report.processing_time),
          report.bad_records == 0 ? "" : fmt::format("; {} were bad", report.bad_records));
}

int64_t SinkLanes(const Topology& topology) {
  int64_t lanes = 0;
  for (const Stage& stage : topology.stages()) lanes += stage.has_lanes() ? stage.width : 0;
  return std::max<int64_t>(lanes, 1);
}

// When to give up on a request to the checkpoint's bucket, before --outage_limit does. Thread-safe.
class Patience {
 public:
  explicit Patience(Latch& stop) : stop_(stop) {}

  void OnLeading() { leads_ = true; }
  // The next step is not worth a long wait.
  void OnEnding() { deadline_ms_ = absl::ToUnixMillis(Now() + absl::Seconds(3)); }
  bool is_spent() const {
    return (!leads_ && stop_.is_set()) || absl::ToUnixMillis(Now()) > deadline_ms_;
  }

 private:
  Latch& stop_;
  std::atomic<bool> leads_ = false;
  std::atomic<int64_t> deadline_ms_ = INT64_MAX;
};

class Driver final : LoopHost {
 public:
  Driver(const JobDefinition& job, const DriverOptions& options, const Topology& topology,
         JobProgress progress, const CheckpointStorage& storage, Checkpoint* checkpoint,
         Monitor* monitor, Sessions& sessions)
      : job_(job),
        settings_(job.settings),
        options_(options),
        topology_(topology),
        storage_(storage),
        checkpoint_(checkpoint),
        monitor_(monitor),
        sessions_(sessions),
        epoch_(checkpoint != nullptr ? checkpoint->epoch()
                                     : Epoch(absl::ToUnixMicros(weir::Now()))),
        controller_(settings_.batch_interval, settings_.first_batch_records, SinkLanes(topology),
                    settings_.longest_batch.value_or(absl::InfiniteDuration())),
        coordinator_(CoordinatorOptions(settings_), topology, controller_, std::move(progress),
                     epoch_, DrawFirstSequence()),
        inputs_(InputOptions(job), topology) {}

  absl::Status Run(Latch& stop, Patience& patience) {
    absl::Status status = Work(stop);
    patience.OnEnding();
    errands_.clear();
    ShowStatusLine("");
    // A driver that has been replaced may first hear of it from its sinks, in misleading words.
    if (!status.ok() && checkpoint_ != nullptr) {
      patience.OnEnding();
      const absl::Status charge = checkpoint_->CheckStillInCharge();
      if (absl::IsAborted(charge)) status = charge;
    }
    // What did finish is worth saving even after a failure, but not worth a long wait.
    status.Update(inputs_.Flush(status.ok() ? absl::InfiniteDuration() : absl::Seconds(3)));
    sessions_.Close();  // Before the lease goes, since a successor may want the same port.
    totals_.Log();
    patience.OnEnding();  // The lease is yet to be released.
    return status;
  }

 private:
  absl::Status Work(Latch& stop) {
    WEIR_RETURN_IF_ERROR(JoinListeners());
    WEIR_RETURN_IF_ERROR(PrepareReceivers());
    WEIR_RETURN_IF_ERROR(PrepareState());
    WEIR_RETURN_IF_ERROR(Listen());
    WEIR_RETURN_IF_ERROR(Housekeep());
    WEIR_RETURN_IF_ERROR(inputs_.Start(coordinator_.progress(), stop));
    WEIR_RETURN_IF_ERROR(DescribeOutputs());
    if (monitor_ != nullptr) {
      const Observer::Options watch{settings_.batch_interval, settings_.block_interval,
                                    settings_.catch_up_time};
      observer_.emplace(watch, topology_, coordinator_, controller_, *monitor_, Now());
    }
    while (!loop_.exited()) {
      if (stop.is_set()) coordinator_.OnStop();
      if (Now() >= next_housekeeping_) WEIR_RETURN_IF_ERROR(Housekeep());
      if (observer_) observer_->Tick(Now());
      WEIR_RETURN_IF_ERROR(loop_.Step().status());
    }
    return absl::OkStatus();
  }

  absl::Status JoinListeners() {
    bus_.Join("the offset stores",
              [this](const auto&) { inputs_.Save(coordinator_.progress().positions()); });
    bus_.Join("the totals", [this](const auto& report) { totals_.Add(report); });
    if (settings_.log_batches) bus_.Join("--log_batches", LogBatch);
    if (!settings_.progress_log.empty()) {
      WEIR_ASSIGN_OR_RETURN(auto progress_log, OpenProgressLog(settings_.progress_log));
      bus_.Join("--progress_log", std::move(progress_log));
    }
    for (const auto& listener : job_.graph.listeners) bus_.Join("OnBatchCompleted", listener);
    if (settings_.drain && settings_.log_format == LogFormat::kText && isatty(STDERR_FILENO) == 1) {
      bus_.Join("the progress bar", [this, bar = DrainBar()](const BatchReport& report) mutable {
        int64_t left = 0;
        for (const auto& [id, partition] : coordinator_.view())
          left += LagOf(coordinator_.progress(), id, partition);
        ShowStatusLine(bar.After(report, left, Now()));
      });
    }
    return absl::OkStatus();
  }

  absl::Status PrepareReceivers() const {
    for (const Node* input : topology_.inputs()) {
      if (input->as<InputNode>().receivers == 0) continue;
      if (std::ranges::find(topology_.stages(), input->name, &Stage::input)->timing.held_ms) {
        LogWarning(
            "input '{}' is in receiver mode, and so is not aligned by event time: under a backlog, "
            "its join may hold far more rows than usual",
            input->name);
      }
      if (checkpoint_ != nullptr) {
        if (!storage_.in_bucket()) WEIR_RETURN_IF_ERROR(storage_.blocks->Prepare());
      } else if (!input->reads_kafka()) {
        LogWarning(
            "input '{}' has no write-ahead log: records that are received and not yet processed "
            "are lost with {}; pass --checkpoint to keep them",
            input->name,
            settings_.replicate_blocks ? "the driver, or both their executors"
                                       : "the driver or their executor");
      } else {
        LogInfo(
            "input '{}' has no write-ahead log: a block that is lost is read from Kafka again, so "
            "its records are lost only if Kafka has deleted them; pass --checkpoint to keep them",
            input->name);
      }
    }
    return absl::OkStatus();
  }

  absl::Status PrepareState() const {
    if (topology_.states().empty() || storage_.in_bucket()) return absl::OkStatus();
    if (checkpoint_ != nullptr) return storage_.state->Prepare();
    LogWarning(
        "state is in memory only: it starts empty, cannot move, and the job fails if an executor "
        "that has some is lost; pass --checkpoint to keep it");
    return absl::OkStatus();
  }

  absl::Status DescribeOutputs() const {
    for (const Node& node : job_.graph.nodes) {
      if (!node.is<SinkNode>() && node.committer() == nullptr) continue;
      const OutputInfo output = job_.Output(job_id_, node.name);
      if (node.committer() != nullptr && checkpoint_ == nullptr) {
        LogWarning(
            "a crash would lose the rows that output '{}' has not committed yet, even with "
            "--group; "
            "--checkpoint prevents that",
            node.name);
      }
      const absl::StatusOr<std::string> text = CatchExceptions([&] {
        if (node.is<SinkNode>()) return node.as<SinkNode>().describe(output);
        return DescribeTwoPhase(*node.committer(), output,
                                coordinator_.progress().snapshot_batch());
      });
      // For a job that has run before, this is an outage and not a wrong address.
      if (absl::IsUnavailable(text.status()) && !coordinator_.progress().positions().empty()) {
        LogWarning("output '{}' is not available yet: {}", node.name, text.status());
        continue;
      }
      WEIR_RETURN_IF_ERROR(Annotate(text.status(), "output '" + node.name + "'"));
      LogInfo("output '{}' goes to {}", node.name, *text);
    }
    return absl::OkStatus();
  }

  absl::Status Listen() {
    Sessions::Terms terms{options_.build, Fingerprint(topology_.Describe()), {}};
    terms.welcome.set_epoch(epoch_.value());
    proto::Welcome& welcome = *terms.welcome.mutable_welcome();
    for (const std::string& flag : options_.flags) welcome.add_flags(flag);
    welcome.set_job_id(coordinator_.progress().job_id());
    welcome.set_lanes(coordinator_.progress().lanes());
    address_ = options_.listen;
    WEIR_ASSIGN_OR_RETURN(address_.port,
                          sessions_.Listen(address_, settings_.executor_timeout, std::move(terms)));
    LogInfo("listening for executors on {}", address_.ToString());
    waiting_throttle_.Allow(Now());
    return absl::OkStatus();
  }

  absl::Status Housekeep() {
    next_housekeeping_ = Now() + kHousekeepingPeriod;
    if (checkpoint_ != nullptr) WEIR_RETURN_IF_ERROR(checkpoint_->KnownCharge());
    if (links_.empty() && waiting_throttle_.Allow(Now())) {
      LogInfo("waiting for an executor; start one with: executor --driver={}", address_.ToString());
    }
    if (observer_ && observer_->NeedsLook(Now())) LookForObserver();
    return options_.supervise ? options_.supervise(address_) : absl::OkStatus();
  }

  void LookForObserver() {
    // An error that lasts will come again before the next batch, and --http must end no job.
    absl::StatusOr<InputView> view =
        inputs_.Poll(PollFor::kDisplay, coordinator_.progress(), census_);
    observer_->OnLooked(view.ok() ? std::optional(*std::move(view)) : std::nullopt, Now());
  }

  void OnJoined(ExecutorId executor, const std::shared_ptr<rpc::ExecutorLink>& link) {
    links_[executor] = link;
    if (!observer_) return;
    proto::ToExecutor question;
    question.set_epoch(epoch_.value());
    question.set_ask_usage(true);
    link->Send(std::move(question));
  }

  absl::Time Now() override { return weir::Now(); }

  absl::StatusOr<std::optional<ExecutorEvent>> Await(absl::Time deadline) override {
    std::optional<SessionEvent> next = sessions_.Await(std::min(deadline, next_housekeeping_));
    if (!next) return std::nullopt;
    WEIR_RETURN_IF_ERROR(next->failure);
    if (!next->event) return std::nullopt;
    const ExecutorEvent& event = *next->event;
    if (event.kind == ExecutorEvent::Kind::kJoined) OnJoined(event.executor, next->link);
    if (event.kind == ExecutorEvent::Kind::kLost) links_.erase(event.executor);
    if (observer_) observer_->OnEvent(event, Now());
    return std::move(next->event);
  }

  absl::StatusOr<InputSample> QueryInputs() override {
    InputSample sample;
    WEIR_ASSIGN_OR_RETURN(sample.view,
                          inputs_.Poll(PollFor::kBatch, coordinator_.progress(), census_));
    sample.census = std::exchange(census_, {});
    sample.time = Now();
    if (observer_) observer_->OnCoordinatorLooked(sample.time);
    return sample;
  }

  void Send(ExecutorId executor, proto::ToExecutor message) override {
    if (observer_ && message.has_orders()) observer_->OnOrders(message.orders(), Now());
    const auto link = links_.find(executor);
    if (link != links_.end()) link->second->Send(std::move(message));
  }

  void Dismiss(ExecutorId executor) override {
    const auto link = links_.find(executor);
    if (link != links_.end()) link->second->Cancel();
  }

  void RunAside(std::function<void()> work) override {
    errands_.remove_if([](const std::future<void>& errand) {
      return errand.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    });
    errands_.push_back(std::async(std::launch::async, [this, work = std::move(work)] {
      work();
      sessions_.Wake();
    }));
  }

  absl::Status CommitStaged(const StagedRows& rows) override {
    if (monitor_ != nullptr) monitor_->OnStagedCommitBegins(Now());
    absl::Status status = driver::CommitStaged(job_, job_id_, rows);
    if (monitor_ != nullptr) monitor_->OnStagedCommit(status);
    return status;
  }

  void OnRest() override {
    inputs_.Save(coordinator_.progress().positions());
    if (observer_) observer_->OnRest(Now());
  }

  void Measure(const BatchReport& report, absl::Duration write_time) override {
    if (observer_) observer_->OnBatchFinished(report);
    controller_.OnBatchCompleted(report, write_time);
  }

  absl::Status Publish(command::Publish batch) override {
    WEIR_RETURN_IF_ERROR(bus_.Publish(batch.report));
    if (observer_) observer_->OnBatchCommitted(std::move(batch), Now());
    return absl::OkStatus();
  }

  const JobDefinition& job_;
  const Settings& settings_;
  const DriverOptions& options_;
  const Topology& topology_;
  const CheckpointStorage& storage_;
  Checkpoint* const checkpoint_;  // Null if the job has none.
  Monitor* const monitor_;        // Null without --http.
  Sessions& sessions_;
  const Epoch epoch_;
  RateController controller_;
  Coordinator coordinator_;
  const std::string job_id_ = coordinator_.progress().job_id();
  Loop loop_{coordinator_, *this, checkpoint_, storage_};
  std::list<std::future<void>> errands_;  // Each waits for its thread as it is destroyed.
  Inputs inputs_;
  TopicCensus census_;                // What the coordinator has yet to be told.
  std::optional<Observer> observer_;  // Under --http, once the job has started.
  ListenerBus bus_;
  RunTotals totals_;
  Endpoint address_;
  std::map<ExecutorId, std::shared_ptr<rpc::ExecutorLink>> links_;
  absl::Time next_housekeeping_;
  LogThrottle waiting_throttle_;
};

// Waits as a standby for as long as another driver has the checkpoint.
absl::StatusOr<std::unique_ptr<Lease>> TakeCharge(const Settings& settings, LogStore& log,
                                                  Monitor* monitor, Latch& stop) {
  bool announced = false;
  const proto::LogHead fresh = NewJob(RandomId(), settings.lanes);
  return Lease::Acquire(log, fresh, settings.lease, [&](bool /*running*/, absl::Duration pause) {
    if (!std::exchange(announced, true)) {
      // A standby that could not take over should say so now.
      WEIR_RETURN_IF_ERROR(log.Read().status());
      LogInfo("another driver has the checkpoint; waiting as a standby");
      if (settings.until) {
        LogWarning(
            "if that is the live job, stop this one: it would take the live job's place and end "
            "at --until; a backfill needs a --checkpoint of its own");
      }
      if (monitor != nullptr) monitor->SetStandby(true);
    }
    return stop.Wait(pause) ? absl::CancelledError("stopped") : absl::OkStatus();
  });
}

absl::Status Lead(const JobDefinition& job, const DriverOptions& options, Sessions& sessions,
                  Monitor* monitor, Latch& stop) {
  const Settings& settings = job.settings;
  const proto::LogHead fresh = NewJob(RandomId(), settings.lanes);
  WEIR_ASSIGN_OR_RETURN(Topology topology, Topology::Create(job.graph, fresh.lanes()));
  Patience patience(stop);
  const BucketOptions waits{settings.outage_limit, [&patience] { return patience.is_spent(); }};
  WEIR_ASSIGN_OR_RETURN(const auto storage, CheckpointStorage::Open(settings.checkpoint, waits));
  if (storage.root == nullptr) {
    const JobProgress start(NewJobInMemory(topology, fresh));
    return Driver(job, options, topology, start, storage, nullptr, monitor, sessions)
        .Run(stop, patience);
  }
  WEIR_RETURN_IF_ERROR(storage.root->Prepare());
  const std::unique_ptr<LogStore> log = LogStore::In(storage);
  // In a bucket that is many requests, which a driver that takes over at once makes anyway.
  if (!storage.in_bucket()) WEIR_RETURN_IF_ERROR(log->Read().status());
  WEIR_ASSIGN_OR_RETURN(const std::unique_ptr<Lease> lease,
                        TakeCharge(settings, *log, monitor, stop));
  if (monitor != nullptr) monitor->SetStandby(false);
  Checkpoint& checkpoint = lease->checkpoint();
  WEIR_ASSIGN_OR_RETURN(const JobProgress start,
                        Resume(checkpoint, settings.lanes.has_value(), topology));
  LogInfo("in charge of job {} in epoch {}, after batch {}", start.job_id(), checkpoint.epoch(),
          start.committed_batch());
  patience.OnLeading();
  return Driver(job, options, topology, start, storage, &checkpoint, monitor, sessions)
      .Run(stop, patience);
}

}  // namespace

absl::Status RunDriver(const JobDefinition& job, const DriverOptions& options) {
  Latch stop;
  WEIR_ASSIGN_OR_RETURN(rpc::Credentials credentials,
                        rpc::Credentials::Load(job.settings.credentials()));
  // A standby listens only later, and should not find out then.
  WEIR_RETURN_IF_ERROR(credentials.CheckListening(options.listen));
  Sessions sessions(std::move(credentials));
  const StopSignal signal(
      [&] {
        LogInfo("stopping after the running batch");
        stop.Set();
        sessions.Wake();
      },
      job.settings.stop_timeout);
  Monitor monitor(options.program, job.settings.batch_interval, job.settings.min_executors);
  std::unique_ptr<HttpServer> http;
  if (job.settings.http) {
    WEIR_ASSIGN_OR_RETURN(http, HttpServer::Start(*job.settings.http, RoutesFor(monitor)));
  }
  absl::Status status = Lead(job, options, sessions, http ? &monitor : nullptr, stop);
  if (status.ok() || (absl::IsCancelled(status) && stop.is_set())) return absl::OkStatus();
  monitor.OnJobFailed(status);
  return status;
}

}  // namespace weir::driver
