#include "executor/task.h"

#include <algorithm>
#include <deque>
#include <span>
#include <string_view>
#include <utility>

#include "common/clock.h"
#include "common/log.h"
#include "common/status.h"
#include "executor/bad_records.h"
#include "executor/blocks/block_reader.h"
#include "weir/counter.h"

namespace weir::executor {
namespace {

using internal::Consumer;
using internal::Operator;

constexpr size_t kConsoleChunkBytes = 1 << 20;
// How long a range may make no progress: with a known cause, and with none, as under a quota.
constexpr absl::Duration kTroubleLimit = absl::Seconds(10);
constexpr absl::Duration kStallLimit = absl::Seconds(70);

internal::BatchTimes TimesOf(const proto::BatchPlan& plan) {
  return {plan.since_ms(), ClockAfter(plan),
          plan.has_last_watermark_ms() ? plan.last_watermark_ms() : internal::kNoTime,
          plan.has_watermark_ms() ? plan.watermark_ms() : internal::kNoTime, plan.close_windows()};
}

class TaskRun final : internal::TaskServices {
 public:
  explicit TaskRun(Task task)
      : task_(std::move(task)),
        scope_(*task_.scope),
        session_(*scope_.session),
        stage_(session_.topology.stages()[task_.spec.stage()]),
        times_(TimesOf(scope_.plan)) {}

  void Run(proto::ToDriver& report) && {
    const absl::Time start = Now();
    auto& counters = *result_.mutable_counters();
    counters.Resize(static_cast<int>(session_.topology.counters().size()), 0);
    internal::task_counters = {counters.mutable_data(), static_cast<size_t>(counters.size())};
    const absl::Status status = Blame(CatchExceptions([this] { return Execute(); }));
    internal::task_counters = {};
    result_.set_attempt(task_.spec.attempt());
    result_.set_code(static_cast<int>(status.code()));
    result_.set_error(ToText(status).substr(0, rpc::kMaxErrorBytes));
    result_.set_busy_us(absl::ToInt64Microseconds(Now() - start));
    *report.add_results() = std::move(result_);
    // Holding the last lines back until now keeps a failed attempt from printing them too.
    if (status.ok()) report.mutable_console()->append(console_);
  }

 private:
  absl::Status Execute() {
    for (const auto& [node, lane] : task_.lanes) {
      WEIR_RETURN_IF_ERROR(lane->Await(scope_.cancelled));
      if (task_.spec.close_lane()) WEIR_RETURN_IF_ERROR(lane->Close());
    }
    if (task_.spec.close_lane()) return absl::OkStatus();

    if (stage_.state) WEIR_RETURN_IF_ERROR(BeginState());
    BuildOperators();
    WEIR_RETURN_IF_ERROR(stage_.input ? ReadSlices() : ReadBuckets());
    for (const auto& [node, op] : operators_) op->Finish();
    WEIR_RETURN_IF_ERROR(Health());
    if (stage_.state) WEIR_RETURN_IF_ERROR(task_.store->CheckRoom());
    for (auto& [node, output] : outputs_) {
      proto::TaskResult::Shuffle& written = *result_.add_shuffles();
      written.set_shuffle(node);
      WEIR_ASSIGN_OR_RETURN(const bool kept, output->Seal(written));
      if (!kept) output.reset();
    }
    for (const auto& [node, lane] : task_.lanes) WEIR_RETURN_IF_ERROR(lane->End(scope_.batch));
    for (auto& [node, output] : outputs_) {
      if (output) scope_.buckets.Put(task_.spec.attempt(), node, std::move(output));
    }
    return absl::OkStatus();
  }

  absl::Status BeginState() {
    if (task_.state == nullptr) return absl::InternalError("the executor does not have the lane");
    WEIR_RETURN_IF_ERROR(task_.store->Load(task_.spec.load(), scope_.cancelled, *task_.state));
    task_.state->Begin(scope_.batch.id, task_.spec.load().is_new());
    return absl::OkStatus();
  }

  void BuildOperators() {
    for (auto id = stage_.nodes.rbegin(); id != stage_.nodes.rend(); ++id) {
      const Node& node = session_.topology.node(*id);
      const bool is_output = node.kind == NodeKind::kEffect || node.kind == NodeKind::kSink;
      if (node.kind == NodeKind::kInput || (is_output && task_.spec.shuffle_only())) continue;
      operators_[*id] = node.make(
          {*this, *id, ChildrenOf(*id), {ChildrenOf(*id, 1), ChildrenOf(*id, 2)}, node.slide_ms});
    }
  }

  // A stream that is united with itself is its child's parent twice.
  std::vector<Operator*> ChildrenOf(NodeId parent, size_t port = 0) const {
    std::vector<Operator*> children;
    for (const auto& [id, op] : operators_) {
      const Node& child = session_.topology.node(id);
      const auto times = child.port == port ? std::ranges::count(child.parents, parent) : 0;
      children.insert(children.end(), static_cast<size_t>(times), op.get());
    }
    return children;
  }

  absl::Status ReadSlices() {
    const internal::Downstream<Record> out(ChildrenOf(stage_.nodes.front()));
    const std::vector<Operator*> dead_letters = ChildrenOf(stage_.nodes.front(), 1);
    BlockReader blocks(session_);
    for (int i = 0; i < task_.spec.slices_size(); ++i) {
      const proto::Slice& slice = scope_.plan.slices(static_cast<int>(task_.spec.slices(i)));
      const OffsetRange range = RangeOf(slice);
      range_ = range;
      std::unique_ptr<RangeCursor> cursor = std::move(task_.cursors[static_cast<size_t>(i)]);
      if (slice.has_block()) {
        WEIR_ASSIGN_OR_RETURN(cursor, blocks.Open(slice, task_.spec.holders(i), task_.reader));
      }
      proto::SliceResult& result = *result_.add_slices();
      result.set_lost_offsets(std::min(slice.lost_offsets(), range.until - range.from));
      bad_records_.emplace(scope_.settings, dead_letters);
      WEIR_RETURN_IF_ERROR(ReadSlice(slice, std::move(cursor), out.emitter(), result));
      result.set_bad_records(bad_records_->count());
      WEIR_RETURN_IF_ERROR(EndPartition(range.source.partition.value()));
      result.set_late_rows(event_clock_.late_rows);
      if (event_clock_.latest != internal::kNoTime) result.set_event_time_ms(event_clock_.latest);
      event_clock_ = {};
    }
    return absl::OkStatus();
  }

  absl::Status ReadSlice(const proto::Slice& slice, std::unique_ptr<RangeCursor> cursor,
                         Emitter<Record>& emit, proto::SliceResult& result) {
    while (true) {
      absl::Status status = ReadRange(*cursor, *range_, emit, result);
      if (!absl::IsDataLoss(status) || scope_.settings.on_data_loss == OnDataLoss::kFail)
        return status;
      const std::optional<Offset> log_start = LogStartIn(status);
      if (!log_start) {
        // No reset can mend a batch that is replayed from a topic that has been replaced.
        if (!task_.spec.shuffle_only()) return status;
        LogWarning("the rest of {} is skipped: {}", *range_, status);
        return absl::OkStatus();
      }
      const OffsetRange lost{range_->source, cursor->position(),
                             std::min(*log_start, range_->until)};
      if (lost.until <= lost.from) return status;
      LogWarning("{} were deleted before the job read them, and are skipped", lost);
      result.set_lost_offsets(result.lost_offsets() + (lost.until - lost.from));
      if (lost.until == range_->until) return absl::OkStatus();
      cursor.reset();
      const ReadRequest rest{{lost.source, lost.until, range_->until}, slice.source().topic_id()};
      cursor = std::move(task_.reader->Open({&rest, 1}).front());
    }
  }

  absl::Status ReadRange(RangeCursor& cursor, const OffsetRange& range, Emitter<Record>& emit,
                         proto::SliceResult& result) {
    std::optional<absl::Time> stalled;
    for (Offset before = cursor.position(); before < range.until; before = cursor.position()) {
      WEIR_ASSIGN_OR_RETURN(const std::span<const Record> records, cursor.Next());
      for (const Record& record : records) {
        Pass(record, emit);
        if (failure_.ok() && !scope_.cancelled.load(std::memory_order_relaxed)) continue;
        offset_ = record.offset();
        break;
      }
      record_ = nullptr;
      WEIR_RETURN_IF_ERROR(Health());
      result.set_records(result.records() + std::ssize(records));
      if (cursor.position() > before) {
        stalled.reset();
        continue;
      }
      if (!stalled) stalled = Now();
      if (Now() - *stalled >= kTroubleLimit) WEIR_RETURN_IF_ERROR(cursor.Trouble());
      if (Now() - *stalled >= kStallLimit) {
        return Error(Code::kUnavailable, "Kafka sent nothing from offset {} for {}", before,
                     kStallLimit);
      }
    }
    return absl::OkStatus();
  }

  void Pass(const Record& record, Emitter<Record>& emit) {
    record_ = &record;
    if (bad_records_->TooLarge(record)) [[unlikely]]
      return Reject(bad_records_->SizeError(record));
    try {
      emit(record);
    } catch (const TaskError& error) {
      Fail(absl::UnknownError(error.what()));
    } catch (const std::bad_alloc&) {
      Fail(absl::ResourceExhaustedError("the executor is out of memory"));
    } catch (const std::exception& error) {
      Reject(absl::UnknownError(error.what()));
    }
  }

  absl::Status ReadBuckets() {
    WEIR_ASSIGN_OR_RETURN(auto fetched, FetchRemoteBuckets());
    auto& reader = static_cast<Consumer<std::string_view>&>(*operators_[stage_.nodes.front()]);
    for (const proto::BucketLocation& bucket : task_.spec.buckets()) {
      if (bucket.address().empty()) {
        reader(bucket.data());
      } else if (bucket.address() == session_.address) {
        WEIR_ASSIGN_OR_RETURN(const auto pieces, scope_.buckets.Get(bucket.id()));
        for (const std::string_view piece : pieces) reader(piece);
      } else {
        std::string_view& unread = fetched[bucket.address()];
        reader(unread.substr(0, bucket.size()));
        unread.remove_prefix(bucket.size());
      }
      WEIR_RETURN_IF_ERROR(Health());
    }
    return EndPartition(static_cast<int>(task_.spec.index()));
  }

  // Returns each peer's buckets, end to end.
  absl::StatusOr<std::map<std::string, std::string_view>> FetchRemoteBuckets() {
    std::map<std::string, std::pair<proto::FetchRequest, size_t>> wanted;
    for (const proto::BucketLocation& bucket : task_.spec.buckets()) {
      if (bucket.address().empty() || bucket.address() == session_.address) continue;
      auto& [request, size] = wanted[bucket.address()];
      *request.add_buckets() = bucket.id();
      size += bucket.size();
    }
    std::map<std::string, std::string_view> fetched;
    for (auto& [address, want] : wanted) {
      auto& [request, size] = want;
      request.set_epoch(session_.epoch.value());
      Spool& bytes = spools_.emplace_back(scope_.buckets.budget());
      while (bytes.size() < size) {
        WEIR_RETURN_IF_ERROR(Health());
        request.set_skip(bytes.size());
        const auto chunk = session_.peers->Fetch(address, request, session_.peer_timeout);
        if (!chunk.ok() || chunk->empty()) {
          result_.set_unreachable(address);
          return chunk.ok() ? absl::UnavailableError("shuffle data ended early")
                            : Annotate(chunk.status(), "cannot fetch shuffle data");
        }
        WEIR_RETURN_IF_ERROR(bytes.Append(*chunk));
      }
      WEIR_ASSIGN_OR_RETURN(fetched[address], bytes.Seal());
    }
    return fetched;
  }

  absl::Status EndPartition(int index) {
    const PartitionContext context{scope_.batch, range_, index};
    for (const auto& [node, op] : operators_) {
      op->EndPartition(context);
      WEIR_RETURN_IF_ERROR(Health());
    }
    range_.reset();
    return absl::OkStatus();
  }

  absl::Status Health() const {
    WEIR_RETURN_IF_ERROR(failure_);
    return scope_.cancelled ? absl::CancelledError("the batch is over") : absl::OkStatus();
  }

  // Says where in the input the task was.
  absl::Status Blame(const absl::Status& status) const {
    if (status.ok() || absl::IsDataLoss(status)) return status;
    if (range_ && offset_) {
      return Error(status.code(), "{} (at {} offset {})", status, range_->source, *offset_);
    }
    if (range_) return Error(status.code(), "{} (in {})", status, *range_);
    if (stage_.input || scope_.batch.ranges.empty()) return status;
    const size_t others = scope_.batch.ranges.size() - 1;
    return Error(status.code(), "{} (in the batch that read {}{})", status,
                 scope_.batch.ranges.front(),
                 others == 0 ? "" : fmt::format(" and {} more ranges", others));
  }

  void Fail(absl::Status status) override { failure_.Update(std::move(status)); }

  void Reject(absl::Status why) override {
    Fail(record_ == nullptr ? why : bad_records_->Reject(*record_, why));
  }

  void Print(std::string_view line) override {
    if (line.size() > rpc::kMaxMessageBytes / 2) {
      return Fail(Error(Code::kResourceExhausted, "a row of {} bytes is over the console's {} MiB",
                        line.size(), rpc::kMaxMessageBytes >> 21));
    }
    console_.append(line).push_back('\n');
    if (console_.size() < kConsoleChunkBytes) return;
    proto::ToDriver message;
    message.set_console(std::exchange(console_, {}));
    session_.link->Send(std::move(message));
  }

  std::span<std::string> Buckets(NodeId node) override {
    outputs_[node] = std::make_unique<ShuffleOutput>(scope_.buckets.budget(),
                                                     session_.topology.Partitions(node));
    return outputs_[node]->buffers();
  }

  void Flush(NodeId node, size_t partition) override {
    if (failure_.ok()) return Fail(outputs_[node]->Flush(partition));
    outputs_[node]->buffers()[partition].clear();
  }

  size_t Turn() const override {
    const auto& slices = task_.spec.slices();
    const int64_t place =
        slices.empty() ? int64_t{task_.spec.index()}
                       : scope_.plan.slices(static_cast<int>(slices[0])).source().partition();
    return static_cast<size_t>(scope_.plan.batch() + place);
  }

  const internal::BatchTimes& times() const override { return times_; }
  internal::EventClock& event_clock() override { return event_clock_; }
  internal::StateTable& state() override { return *task_.state; }

  LaneWriter* BeginWrite(NodeId node) override {
    const absl::StatusOr<LaneWriter*> writer = task_.lanes.at(node)->Begin(scope_.batch);
    Fail(writer.status());
    return writer.value_or(nullptr);
  }

  Task task_;
  BatchScope& scope_;
  const Session& session_;
  const Stage& stage_;
  const internal::BatchTimes times_;

  internal::EventClock event_clock_;
  std::deque<Spool> spools_;  // What was fetched from peers.
  std::map<NodeId, std::unique_ptr<ShuffleOutput>> outputs_;
  std::map<NodeId, std::unique_ptr<Operator>> operators_;  // Parents first.
  std::optional<OffsetRange> range_;
  const Record* record_ = nullptr;  // The one that is passing through.
  std::optional<Offset> offset_;    // Of the record that the task failed on.
  std::optional<BadRecords> bad_records_;
  std::string console_;
  absl::Status failure_;
  proto::TaskResult result_;
};

}  // namespace

void RunTask(Task task, proto::ToDriver& report) {
  // Moved, so that its cursors and lanes are free again before the driver hears.
  if (!task.scope->cancelled) TaskRun(std::move(task)).Run(report);
}

}  // namespace weir::executor
