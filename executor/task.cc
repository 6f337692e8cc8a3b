#include "executor/task.h"

#include <algorithm>
#include <span>
#include <string_view>
#include <utility>

#include "common/clock.h"
#include "common/status.h"
#include "executor/blocks/block_reader.h"

namespace weir::executor {
namespace {

using internal::Consumer;
using internal::Operator;

constexpr size_t kConsoleChunkBytes = 1 << 20;
constexpr size_t kMaxCarriedBytes = 1 << 10;
constexpr absl::Duration kStallLimit = absl::Seconds(10);

class TaskRun final : internal::TaskServices {
 public:
  explicit TaskRun(Task task)
      : task_(std::move(task)),
        scope_(*task_.scope),
        session_(*scope_.session),
        stage_(session_.topology.stages()[task_.spec.stage()]) {}

  void Run(proto::ToDriver& report) && {
    const absl::Time start = Now();
    const absl::Status status = Blame(CatchExceptions([this] { return Execute(); }));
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

    BuildOperators();
    WEIR_RETURN_IF_ERROR(stage_.input ? ReadSlices() : ReadBuckets());
    for (const auto& [node, op] : operators_) op->Finish();
    WEIR_RETURN_IF_ERROR(Health());
    for (auto& [node, buckets] : buckets_) WEIR_RETURN_IF_ERROR(Keep(node, std::move(buckets)));
    for (const auto& [node, lane] : task_.lanes) WEIR_RETURN_IF_ERROR(lane->End(scope_.batch));
    return absl::OkStatus();
  }

  absl::Status Keep(NodeId shuffle, std::vector<std::string> buckets) {
    proto::TaskResult::Shuffle& written = *result_.add_shuffles();
    written.set_shuffle(shuffle);
    size_t bytes = 0;
    for (const std::string& bucket : buckets) {
      written.add_bucket_sizes(bucket.size());
      bytes += bucket.size();
    }
    if (bytes > kMaxCarriedBytes) {
      return scope_.buckets.Put(task_.spec.attempt(), shuffle, std::move(buckets));
    }
    for (std::string& bucket : buckets) written.add_buckets(std::move(bucket));
    return absl::OkStatus();
  }

  void BuildOperators() {
    for (auto id = stage_.nodes.rbegin(); id != stage_.nodes.rend(); ++id) {
      const Node& node = session_.topology.node(*id);
      const bool is_output = node.kind == NodeKind::kEffect || node.kind == NodeKind::kSink;
      if (node.kind == NodeKind::kInput || (is_output && task_.spec.shuffle_only())) continue;
      operators_[*id] = node.make({*this, *id, ChildrenOf(*id)});
    }
  }

  // A stream that is united with itself is its child's parent twice.
  std::vector<Operator*> ChildrenOf(NodeId parent) const {
    std::vector<Operator*> children;
    for (const auto& [id, op] : operators_) {
      const auto times = std::ranges::count(session_.topology.node(id).parents, parent);
      children.insert(children.end(), static_cast<size_t>(times), op.get());
    }
    return children;
  }

  absl::Status ReadSlices() {
    const internal::Downstream<Record> out(ChildrenOf(stage_.nodes.front()));
    BlockReader blocks(session_);
    for (int i = 0; i < task_.spec.slices_size(); ++i) {
      const proto::Slice& slice = scope_.plan.slices(static_cast<int>(task_.spec.slices(i)));
      const OffsetRange range = RangeOf(slice);
      range_ = range;
      std::unique_ptr<RangeCursor> cursor = std::move(task_.cursors[static_cast<size_t>(i)]);
      if (slice.has_block()) {
        WEIR_ASSIGN_OR_RETURN(cursor, blocks.Open(slice, task_.spec.holders(i), task_.reader));
      }
      WEIR_ASSIGN_OR_RETURN(const int64_t records, ReadRange(*cursor, range, out.emitter()));
      cursor.reset();
      result_.add_slice_records(records);
      WEIR_RETURN_IF_ERROR(EndPartition(range.source.partition.value()));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<int64_t> ReadRange(RangeCursor& cursor, const OffsetRange& range,
                                    Emitter<Record>& emit) {
    int64_t count = 0;
    absl::Time give_up = absl::InfiniteFuture();
    for (Offset before = cursor.position(); before < range.until; before = cursor.position()) {
      WEIR_ASSIGN_OR_RETURN(const std::span<const Record> records, cursor.Next());
      for (const Record& record : records) {
        offset_ = record.offset();
        emit(record);
        if (!failure_.ok() || scope_.cancelled.load(std::memory_order_relaxed)) break;
      }
      WEIR_RETURN_IF_ERROR(Health());
      offset_.reset();
      count += static_cast<int64_t>(records.size());
      if (cursor.position() > before) {
        give_up = absl::InfiniteFuture();
      } else if (give_up = std::min(give_up, Now() + kStallLimit); Now() >= give_up) {
        WEIR_RETURN_IF_ERROR(cursor.Trouble());
        return Error(Code::kUnavailable, "Kafka sent nothing from offset {} for {}", before,
                     kStallLimit);
      }
    }
    return count;
  }

  absl::Status ReadBuckets() {
    WEIR_RETURN_IF_ERROR(FetchRemoteBuckets());
    auto& reader = static_cast<Consumer<std::string_view>&>(*operators_[stage_.nodes.front()]);
    std::map<std::string, size_t> consumed;
    for (const proto::BucketLocation& bucket : task_.spec.buckets()) {
      if (bucket.address().empty()) {
        reader(bucket.data());
      } else if (bucket.address() == session_.address) {
        WEIR_ASSIGN_OR_RETURN(const std::string_view bytes, scope_.buckets.Get(bucket.id()));
        reader(bytes);
      } else {
        size_t& start = consumed[bucket.address()];
        reader(std::string_view(fetched_[bucket.address()]).substr(start, bucket.size()));
        start += bucket.size();
      }
      WEIR_RETURN_IF_ERROR(Health());
    }
    return EndPartition(static_cast<int>(task_.spec.index()));
  }

  // Leaves each peer's buckets end to end in `fetched_`.
  absl::Status FetchRemoteBuckets() {
    std::map<std::string, std::pair<proto::FetchRequest, size_t>> wanted;
    size_t total = 0;
    for (const proto::BucketLocation& bucket : task_.spec.buckets()) {
      if (bucket.address().empty() || bucket.address() == session_.address) continue;
      auto& [request, size] = wanted[bucket.address()];
      *request.add_buckets() = bucket.id();
      size += bucket.size();
      total += bucket.size();
    }
    WEIR_RETURN_IF_ERROR(scope_.buckets.CheckRoom(total));
    for (auto& [address, want] : wanted) {
      auto& [request, size] = want;
      request.set_epoch(session_.epoch.value());
      std::string& bytes = fetched_[address];
      bytes.reserve(size);
      while (bytes.size() < size) {
        WEIR_RETURN_IF_ERROR(Health());
        request.set_skip(bytes.size());
        const auto chunk = session_.peers->Fetch(address, request, session_.peer_timeout);
        if (!chunk.ok() || chunk->empty()) {
          result_.set_unreachable(address);
          return chunk.ok() ? absl::UnavailableError("shuffle data ended early")
                            : Annotate(chunk.status(), "cannot fetch shuffle data");
        }
        bytes += *chunk;
      }
    }
    return absl::OkStatus();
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
    if (scope_.cancelled) return absl::CancelledError("the batch is over");
    size_t bytes = 0;
    for (const auto& [node, buckets] : buckets_) {
      for (const std::string& bucket : buckets) bytes += bucket.size();
    }
    return bytes == 0 ? absl::OkStatus() : scope_.buckets.CheckRoom(bytes);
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
    return buckets_.try_emplace(node, session_.topology.Partitions(node)).first->second;
  }

  LaneWriter* BeginWrite(NodeId node) override {
    const absl::StatusOr<LaneWriter*> writer = task_.lanes.at(node)->Begin(scope_.batch);
    Fail(writer.status());
    return writer.value_or(nullptr);
  }

  Task task_;
  BatchScope& scope_;
  const Session& session_;
  const Stage& stage_;

  std::map<std::string, std::string> fetched_;
  std::map<NodeId, std::vector<std::string>> buckets_;
  std::map<NodeId, std::unique_ptr<Operator>> operators_;  // Parents first.
  std::optional<OffsetRange> range_;
  std::optional<Offset> offset_;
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
