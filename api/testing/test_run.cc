#include "api/testing/test_run.h"

#include <utility>
#include <vector>

#include "common/fencing.h"
#include "common/hash.h"
#include "common/status.h"
#include "driver/checkpoint/adopt.h"
#include "driver/options.h"
#include "driver/two_phase_outputs.h"

namespace weir::test_kit {

absl::StatusOr<std::unique_ptr<TestRun>> TestRun::Start(Surroundings& surroundings,
                                                        const std::function<void(Job&)>& build,
                                                        const TestOptions& options,
                                                        DeadLetterOutput dead_letters) {
  std::unique_ptr<TestRun> run(new TestRun(surroundings));
  WEIR_RETURN_IF_ERROR(run->Define(build, options, dead_letters));
  WEIR_ASSIGN_OR_RETURN(const driver::JobProgress progress, run->OpenCheckpoint());
  const Settings& settings = run->job_.settings;
  const Epoch epoch =
      run->checkpoint_ ? run->checkpoint_->epoch() : Epoch(absl::ToUnixMicros(weir::Now()));
  run->controller_.emplace(settings.batch_interval, settings.first_batch_records);
  run->coordinator_.emplace(driver::CoordinatorOptions(settings), *run->topology_,
                            *run->controller_, progress, epoch, DrawFirstSequence());
  LoopHost& host = *run;
  run->loop_.emplace(*run->coordinator_, host, run->checkpoint_.get(), run->storage_);
  run->executors_.emplace(run->job_, *run->topology_, surroundings.topics, progress.job_id(),
                          epoch);
  for (const auto& listener : run->job_.graph.listeners)
    run->bus_.Join("OnBatchCompleted", listener);
  WEIR_RETURN_IF_ERROR(run->Rescale(options.executors));
  return run;
}

absl::Status TestRun::Define(const std::function<void(Job&)>& build, const TestOptions& options,
                             DeadLetterOutput dead_letters) {
  std::vector<std::string> arguments = {"--brokers=unused:9092", "--topics=test",
                                        "--batch_interval=1s", "--backpressure=false",
                                        "--speculation=false"};
  arguments.insert(arguments.end(), options.flags.begin(), options.flags.end());
  WEIR_ASSIGN_OR_RETURN(CommandLine line, ParseCommandLine(arguments));
  line.flags.erase("checkpoint");
  if (options.checkpoint) line.flags["checkpoint"] = around_.folder;
  WEIR_ASSIGN_OR_RETURN(job_, DefineJob(line.flags, build, dead_letters));
  for (Node& node : job_.graph.nodes) {
    if (!node.is<InputNode>()) continue;
    node.kind = InputNode{.kafka = node.as<InputNode>().kafka, .table = node.as<InputNode>().table};
  }
  partitions_ = options.partitions;
  return absl::OkStatus();
}

absl::StatusOr<driver::JobProgress> TestRun::OpenCheckpoint() {
  const Settings& settings = job_.settings;
  proto::LogHead start = driver::NewJob(RandomId(), settings.lanes);
  WEIR_ASSIGN_OR_RETURN(topology_, Topology::Create(job_.graph, start.lanes()));
  if (settings.checkpoint.empty())
    return driver::JobProgress(driver::NewJobInMemory(*topology_, start));
  WEIR_ASSIGN_OR_RETURN(storage_, CheckpointStorage::Open(settings.checkpoint));
  WEIR_RETURN_IF_ERROR(storage_.state->Prepare());
  log_ = driver::LogStore::In(storage_);
  WEIR_ASSIGN_OR_RETURN(const driver::LogStore::Holder last, log_->Observe());
  WEIR_ASSIGN_OR_RETURN(checkpoint_, log_->Claim(last.epoch, start));
  return driver::Resume(*checkpoint_, settings.lanes.has_value(), *topology_);
}

absl::StatusOr<BatchReport> TestRun::RunBatch(bool commit) {
  const absl::Duration interval = job_.settings.batch_interval;
  around_.now = tick_ =
      absl::UnixEpoch() + absl::Floor(around_.now - absl::UnixEpoch(), interval) + interval;
  commit_ = commit;
  report_.reset();
  WEIR_RETURN_IF_ERROR(Settle());
  if (loop_->exited())
    return absl::InvalidArgumentError("a test's job cannot --drain; call Stop()");
  return *report_;
}

absl::Status TestRun::Stop() {
  coordinator_->OnStop();
  stopping_ = true;
  return Settle();
}

// Runs until nothing more happens by itself, and then waits out retries until the batch or the stop
// is done. The clock stays where it was, so that a retry does not cost the test a tick.
absl::Status TestRun::Settle() {
  retry_time_ = around_.now;
  while (!loop_->exited()) {
    WEIR_ASSIGN_OR_RETURN(const bool busy, loop_->Step());
    if (busy) continue;
    if (IsSettled()) break;
    retry_time_ = coordinator_->wake_time();
    if (retry_time_ == absl::InfiniteFuture()) return absl::InternalError("the job is stuck");
  }
  return absl::OkStatus();
}

bool TestRun::IsSettled() const { return report_.has_value() && !stopping_; }

absl::Status TestRun::KillExecutor() {
  const int count = static_cast<int>(staying_.size());
  executors_->End(staying_.front());
  coordinator_->OnExecutorLost(staying_.front());
  staying_.pop_front();
  return Rescale(count);
}

absl::Status TestRun::Rescale(int executors) {
  if (executors < 1) return absl::InvalidArgumentError("a job needs an executor");
  while (std::ssize(staying_) < executors) {
    WEIR_ASSIGN_OR_RETURN(const auto started, executors_->Start());
    coordinator_->OnExecutorJoined(started.first, started.second);
    staying_.push_back(started.first);
  }
  proto::ToDriver leaving;
  leaving.mutable_leaving();
  for (; std::ssize(staying_) > executors; staying_.pop_front()) {
    coordinator_->OnMessage(staying_.front(), leaving, around_.now);
  }
  return absl::OkStatus();
}

absl::Time TestRun::Now() { return IsSettled() ? around_.now : retry_time_; }

// A message is taken only when the coordinator has nothing to do, so that what a test sees does not
// depend on how fast the executors' threads are.
absl::StatusOr<std::optional<driver::ExecutorEvent>> TestRun::Await(absl::Time deadline) {
  if (deadline == absl::InfinitePast()) return std::nullopt;
  auto message = executors_->Await();
  if (!message) return std::nullopt;
  around_.printed += message->second.console();
  return driver::ExecutorEvent{.executor = message->first, .message = std::move(message->second)};
}

absl::StatusOr<driver::LoopHost::InputSample> TestRun::QueryInputs() {
  driver::InputView view;
  for (const Node* input : topology_->inputs()) {
    const KafkaOptions& options = input->as<InputNode>().kafka;
    for (int number = 0; number < partitions_; ++number) {
      const SourceId id{
          input->name,
          {options.topics.empty() ? input->name : options.topics.front(), PartitionId(number)}};
      driver::PartitionView& partition = view[id];
      partition.source = SourceOf(id);
      partition.end = around_.topics.End(input->name, id.partition.partition);
      partition.split_records = options.split_records;
      if (options.max_rate_per_partition)
        partition.max_rate = options.max_rate_per_partition(id.partition);
      if (!partition.max_rate) partition.max_rate = job_.settings.max_rate_per_partition;
    }
  }
  return InputSample{.view = std::move(view), .time = around_.now};
}

void TestRun::Send(driver::ExecutorId executor, proto::ToExecutor message) {
  executors_->Send(executor, message);
}

void TestRun::Dismiss(driver::ExecutorId executor) { executors_->End(executor); }

absl::Status TestRun::CommitStaged(const driver::StagedRows& rows) {
  return driver::CommitStaged(job_, coordinator_->progress().job_id(), rows);
}

absl::Status TestRun::Publish(driver::command::Publish batch) {
  if (batch.report.time == tick_) report_ = batch.report;
  return bus_.Publish(batch.report);
}

absl::Status TestRun::BeforeAppend(const proto::LogEntry& entry) {
  const bool crash = entry.has_commit() && !commit_ &&
                     coordinator_->progress().unfinished()->time_ms() == absl::ToUnixMillis(tick_);
  return crash ? absl::CancelledError("crashed") : absl::OkStatus();
}

}  // namespace weir::test_kit
