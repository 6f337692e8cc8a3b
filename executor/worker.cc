#include "executor/worker.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <utility>

#include "common/launch.h"
#include "common/status.h"

namespace weir::executor {
namespace {

// A message to the driver costs more than a tiny task does, so a run of them shares one.
void RunSlot(Queue<Task>& queue, Vitals& vitals, Reporter& reporter) {
  constexpr int64_t kTinySize = 256;
  constexpr absl::Duration kLongestRun = absl::Milliseconds(5);
  SlotResources resources;
  std::optional<Task> next;
  while (next || (next = queue.Pop())) {
    const std::shared_ptr<BatchScope> scope = next->scope;
    const absl::Time deadline = Now() + kLongestRun;
    proto::ToDriver report;
    do {
      RunTask(*std::move(next), resources, report);
      next = queue.Pop(absl::InfinitePast());
    } while (next && next->scope == scope && next->spec.size() <= kTinySize && Now() < deadline &&
             report.console().size() < (1 << 20));
    for (const proto::TaskResult& result : report.results()) vitals.Count(result);
    reporter.Send(*scope->session, std::move(report));
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<Worker>> Worker::Create(const JobDefinition& job, int slots,
                                                       const ReaderFactory& make_reader) {
  const auto closing = std::make_shared<std::atomic<bool>>(false);
  WEIR_ASSIGN_OR_RETURN(
      CheckpointStorage storage,
      CheckpointStorage::Open(job.settings.checkpoint,
                              {job.settings.outage_limit, [closing] { return closing->load(); }}));
  std::unique_ptr<Worker> worker(new Worker(job, std::move(storage), closing));
  const int64_t inputs = std::ranges::count_if(job.graph.nodes, &Node::reads_kafka);
  for (const Node& node : job.graph.nodes) {
    if (!node.reads_kafka()) continue;
    const kafka::ReaderOptions options{
        .client = {node.as<InputNode>().kafka.brokers, job.kafka_properties},
        .budget = static_cast<size_t>((job.settings.read_ahead_mb << 20) / inputs),
        .keep_for = absl::Seconds(5) + 2 * job.settings.batch_interval};
    WEIR_ASSIGN_OR_RETURN(worker->readers_[node.name], make_reader(node.name, options));
  }
  for (int slot = 0; slot < slots; ++slot) {
    worker->slots_.emplace_back(RunSlot, std::ref(worker->queue_), std::ref(worker->vitals_),
                                std::ref(worker->reporter_));
  }
  return worker;
}

Worker::Worker(const JobDefinition& job, CheckpointStorage storage,
               std::shared_ptr<std::atomic<bool>> closing)
    : job_(job),
      closing_(std::move(closing)),
      storage_(std::move(storage)),
      policies_{.on_data_loss = job.settings.on_data_loss,
                .on_bad_record = job.settings.on_bad_record,
                .on_bad_row = job.settings.on_bad_row,
                .max_record_mb = job.settings.max_record_mb,
                .max_letter_bytes = job.settings.max_letter_bytes},
      shuffle_limits_{.shuffle_mb = job.settings.shuffle_mb,
                      .spill_mb = job.settings.spill_mb,
                      .spill_dir = job.settings.spill_dir},
      state_(storage_.state.get(), job.settings.state_mb, job.settings.outage_limit),
      receivers_({.block_interval = job.settings.block_interval,
                  .block_mb = job.settings.block_mb,
                  .max_record_mb = job.settings.max_record_mb},
                 {.kafka_properties = job.kafka_properties,
                  .read_ahead_mb = job.settings.read_ahead_mb,
                  .discovery_interval = job.settings.discovery_interval,
                  .on_data_loss = job.settings.on_data_loss}) {}

Worker::~Worker() {
  *closing_ = true;
  SetScope(nullptr);
  queue_.Close();
}

std::unique_ptr<BlockStore> Worker::NewBlockStore() const {
  const BlockStore::Options options{.block_memory_mb = job_.settings.block_memory_mb,
                                    .spill_mb = job_.settings.spill_mb,
                                    .spill_dir = job_.settings.spill_dir};
  return std::make_unique<BlockStore>(options, storage_.blocks.get());
}

// Queues the tasks, and starts fetching their ranges and opening their lanes.
void Worker::Launch(const std::shared_ptr<const Session>& session, const proto::Launch& launch) {
  if (launch.has_plan()) {
    SetScope(std::make_shared<BatchScope>(session, launch.plan(), policies_, shuffle_limits_));
    batch_ = std::make_shared<const Batch>(BatchOf(launch.plan()));
  }
  if (launch.has_ranges()) {
    batch_ = std::make_shared<const Batch>(
        Batch{batch_->id, batch_->time, UnpackRanges(launch.ranges())});
  }
  std::vector<Task> tasks;
  for (const proto::Task& spec : launch.tasks()) {
    Task& task = tasks.emplace_back(Task{scope(), batch_, spec, &state_});
    if (task.stage().state) task.state = state_.Use(*session, spec);
    if (spec.has_load())
      task.state->staging().output = job_.Output(session->job_id, *task.stage().state);
    task.cursors.resize(static_cast<size_t>(spec.slices_size()));
    if (spec.outputs_off()) continue;
    for (const auto& [id, first_lane] : task.stage().first_lanes) {
      const Node& sink = session->topology.node(id);
      task.lanes[id] = lanes_.Use(sink, {job_.Output(session->job_id, sink.name),
                                         static_cast<int>(first_lane + spec.index()),
                                         {session->epoch, spec.lane_sequence()}});
    }
  }
  for (const auto& [input, reader] : readers_) OpenCursors(tasks, input, *reader);
  for (Task& task : tasks) queue_.Push(std::move(task));
}

// Opens all the ranges together, so that those on one broker share a fetch.
void Worker::OpenCursors(std::vector<Task>& tasks, const std::string& input,
                         kafka::RangeReader& reader) {
  std::vector<kafka::ReadRequest> requests;
  std::vector<std::unique_ptr<kafka::RangeCursor>*> places;
  for (Task& task : tasks) {
    if (task.stage().input != input) continue;
    task.reader = &reader;
    for (int i = 0; i < task.spec.slices_size(); ++i) {
      const proto::Slice& slice = task.slice(i);
      if (slice.has_block()) continue;
      requests.push_back({RangeOf(slice), slice.source().topic_id(), slice.parts() == 1,
                          slice.source().leader_epoch()});
      places.push_back(&task.cursors[static_cast<size_t>(i)]);
    }
  }
  if (requests.empty()) return;
  auto cursors = reader.Open(requests);
  for (size_t i = 0; i < cursors.size(); ++i) *places[i] = std::move(cursors[i]);
}

void Worker::BeginSession(std::shared_ptr<const Session> session) {
  const MutexLock lock(mutex_);
  session_.swap(session);
}

void Worker::Obey(const std::shared_ptr<const Session>& session, const proto::ToExecutor& message) {
  if (message.has_launch()) Launch(session, message.launch());
  if (message.has_snapshot()) state_.TakeSnapshot(session, message.snapshot());
  if (message.has_orders()) {
    session->blocks->Retain(message.orders().retention());
    receivers_.Obey(session, message.orders());
  }
  if (message.has_release()) {
    SetScope(nullptr);
    lanes_.DropUnused();
    state_.Keep(message.release());
  }
  if (message.ask_usage()) reporter_.SetAsker(session.get());
  // Those two drop state and blocks. Orders also follow each block that a receiver has stored.
  if (message.ask_usage() || message.has_release() || message.has_orders())
    reporter_.Send(*session, {});
  if (message.release().confirm()) {
    lanes_.openings().AfterAll([link = session->link] {
      proto::ToDriver answer;
      answer.set_released(true);
      link->Send(std::move(answer));
    });
  }
}

void Worker::EndSession() {
  reporter_.SetAsker(nullptr);
  BeginSession(nullptr);
  receivers_.Obey(nullptr, {});
  SetScope(nullptr);
  lanes_.Clear();
  state_.Keep({});
}

absl::StatusOr<std::string> Worker::ReadChunk(const proto::FetchRequest& request) {
  if (request.has_block()) {
    WEIR_ASSIGN_OR_RETURN(const auto session, SessionOf(request.block()));
    WEIR_ASSIGN_OR_RETURN(const BlockBytes part,
                          session->blocks->Read(request.block(), request.skip(),
                                                std::min(request.size(), rpc::kChunkBytes)));
    return std::string(part.bytes);
  }
  const std::shared_ptr<BatchScope> current = scope();
  if (current == nullptr || current->session->epoch != Epoch(request.epoch())) {
    return absl::NotFoundError("the executor has left that batch");
  }
  return current->buckets.ReadChunk(request);
}

absl::Status Worker::KeepReplica(const proto::Replica& replica) {
  WEIR_ASSIGN_OR_RETURN(const auto session, SessionOf(replica.block()));
  if (!session->blocks->AwaitRoom(absl::ZeroDuration()))
    return absl::UnavailableError("it is full");
  return session->blocks->Put(replica.block(), replica.bytes());
}

absl::StatusOr<std::shared_ptr<const Session>> Worker::SessionOf(const proto::BlockId& block) {
  const MutexLock lock(mutex_);
  if (session_ != nullptr && session_->epoch == Epoch(block.epoch())) return session_;
  return absl::NotFoundError("the executor has left that driver");
}

proto::Usage Worker::Measure() {
  proto::Usage usage;
  usage.set_state_bytes(state_.Bytes());
  const MutexLock lock(mutex_);
  if (session_ != nullptr) session_->blocks->Measure(usage);
  return usage;
}

void Worker::AddMetrics(Metrics& out) {
  out.Gauge("weir_executor_slots", "How many tasks it runs at once.", slots_.size());
  vitals_.AddMetrics(Measure(), out);
}

std::shared_ptr<BatchScope> Worker::scope() {
  const MutexLock lock(mutex_);
  return scope_;
}

void Worker::SetScope(std::shared_ptr<BatchScope> scope) {
  const MutexLock lock(mutex_);
  if (scope_ != nullptr) scope_->cancelled = true;
  scope_.swap(scope);
}

}  // namespace weir::executor
