#include "executor/task/task.h"

#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include "common/clock.h"
#include "common/status.h"
#include "executor/task/bucket_reader.h"
#include "executor/task/health.h"
#include "executor/task/operator_chain.h"
#include "executor/task/outputs.h"
#include "executor/task/rejections.h"
#include "executor/task/slice_reader.h"
#include "weir/counter.h"

namespace weir::executor {
namespace {

internal::BatchTimes TimesOf(const proto::BatchPlan& plan, const Stage& stage) {
  const int64_t last = plan.has_last_watermark_ms() ? plan.last_watermark_ms() : internal::kNoTime;
  const bool lenient = stage.event_time && stage.event_time->late == LateRows::kAfterWindow;
  return {.since = plan.since_ms(),
          .until = ClockAfter(plan),
          .last_watermark = last,
          .watermark = plan.has_watermark_ms() ? plan.watermark_ms() : internal::kNoTime,
          .close_windows = plan.close_windows(),
          .earliest_on_time = lenient ? stage.timing.EarliestOnTime(last) : last};
}

// Takes a task through its steps, and leads each call from an operator to the part that answers it.
class TaskRun final : internal::TaskServices {
 public:
  TaskRun(Task task, SlotResources& resources)
      : task_(std::move(task)),
        scope_(*task_.scope),
        resources_(resources),
        times_(TimesOf(scope_.plan, task_.stage())) {}

  // Returns whether the task succeeded.
  bool Run(proto::ToDriver& report) && {
    const absl::Time start = Now();
    auto& counters = *result_.mutable_counters();
    counters.Resize(static_cast<int>(task_.session().topology.counters().size()), 0);
    internal::task_counters = {counters.mutable_data(), static_cast<size_t>(counters.size())};
    absl::Status status = health_.Locate(CatchExceptions([this] { return Execute(); }), position_);
    // The driver no longer waits for it, and may have had a successor shut its writers out.
    if (!status.ok() && scope_.cancelled) status = absl::CancelledError(status.message());
    internal::task_counters = {};
    result_.set_attempt(task_.spec.attempt());
    result_.set_code(static_cast<int>(status.code()));
    result_.set_error(ToText(status).substr(0, rpc::kMaxErrorBytes));
    result_.set_busy_us(absl::ToInt64Microseconds(Now() - start));
    *report.add_results() = std::move(result_);
    if (status.ok()) report.mutable_console()->append(outputs_.last_lines());
    return status.ok();
  }

 private:
  absl::Status Execute() {
    WEIR_RETURN_IF_ERROR(CountAsLaneTime([this] { return AwaitLanes(); }));
    if (task_.spec.chore() != proto::Task::NONE) return DoChore();

    const Stage& stage = task_.stage();
    if (stage.state) WEIR_RETURN_IF_ERROR(BeginState());
    operators_.emplace(task_, static_cast<TaskServices&>(*this), health_);
    rejections_.emplace(task_, *operators_, position_, health_);
    WEIR_RETURN_IF_ERROR(stage.input ? ReadSlices() : ReadBuckets());
    WEIR_RETURN_IF_ERROR(operators_->Finish());
    position_.range.reset();
    if (stage.state) WEIR_RETURN_IF_ERROR(task_.store->CheckRoom());
    return CountAsLaneTime([this] { return outputs_.Commit(*rejections_, result_); });
  }

  template <typename Step>
  absl::Status CountAsLaneTime(const Step& step) {
    const absl::Time start = Now();
    absl::Status status = step();
    result_.set_lanes_us(result_.lanes_us() + absl::ToInt64Microseconds(Now() - start));
    return status;
  }

  absl::Status AwaitLanes() {
    for (const auto& [node, lane] : task_.lanes) {
      WEIR_RETURN_IF_ERROR(lane->Await(task_.spec.history(), scope_.cancelled));
    }
    return absl::OkStatus();
  }

  absl::Status DoChore() {
    for (const auto& [node, lane] : task_.lanes) {
      WEIR_RETURN_IF_ERROR(lane->Do(task_.spec.chore(), *task_.batch));
      *result_.add_markers() = lane->marker();
    }
    return absl::OkStatus();
  }

  absl::Status BeginState() {
    if (task_.state == nullptr) return absl::InternalError("the executor does not have the lane");
    WEIR_RETURN_IF_ERROR(task_.store->Load(task_.spec.load(), scope_.cancelled, *task_.state));
    task_.state->Begin(task_.batch->id, task_.spec.load().is_new());
    return absl::OkStatus();
  }

  absl::Status ReadSlices() {
    SliceReader reader(task_, *operators_, position_, *rejections_, health_);
    for (int i = 0; i < task_.spec.slices_size(); ++i) {
      proto::SliceResult& result = *result_.add_slices();
      WEIR_RETURN_IF_ERROR(reader.Read(i, result));
      WEIR_RETURN_IF_ERROR(operators_->EndPartition(
          {*task_.batch, position_.range, position_.range->source.partition.value()}));
      position_.range.reset();
      if (event_clock_.latest != internal::kNoTime) result.set_event_time_ms(event_clock_.latest);
      if (event_clock_.row_time != internal::kNoTime)
        result.set_last_row_time_ms(event_clock_.row_time);
      event_clock_ = {};
    }
    return absl::OkStatus();
  }

  absl::Status ReadBuckets() {
    auto& root = static_cast<internal::Consumer<std::string_view>&>(operators_->root());
    WEIR_RETURN_IF_ERROR(buckets_.Read(root, result_));
    // It may be here only for its lane of dead letters.
    if (task_.spec.buckets().sizes().empty() && !task_.stage().runs_when_empty)
      return absl::OkStatus();
    return operators_->EndPartition(
        {*task_.batch, std::nullopt, static_cast<int>(task_.spec.index())});
  }

  void Fail(absl::Status status) override { health_.Fail(std::move(status)); }

  LaneWriter* BeginWrite(NodeId node) override {
    const auto refuse = [this, node](int64_t number, std::string_view row, std::string_view why) {
      rejections_->OnBulkRefused(node, number, row, why);
      // Not the failure itself, whose code could say that only one row is refused.
      return health_.failure().ok() ? absl::OkStatus() : absl::AbortedError("the task has failed");
    };
    const absl::StatusOr<LaneWriter*> writer = task_.lanes.at(node)->Begin(*task_.batch, refuse);
    Fail(writer.status());
    if (writer.ok()) rejections_->OnBeginWrite(node, *writer);
    return writer.value_or(nullptr);
  }

  void OnWriteError(NodeId sink, const absl::Status& why, const internal::RowText& row) override {
    if (absl::IsOutOfRange(why)) return rejections_->OnRefused(sink, row, ToText(why));
    Fail(task_.lanes.at(sink)->Explain(
        absl::IsUnavailable(why) ? why : Annotate(why, "while writing " + Excerpt(row.row))));
  }

  void Print(NodeId node, std::string_view line) override {
    if (line.size() <= rpc::kMaxMessageBytes / 2) return outputs_.Print(line);
    rejections_->OnRefused(
        node, {std::nullopt, std::string(line)},
        fmt::format("it is over the console's {} MiB", rpc::kMaxMessageBytes >> 21));
  }

  void CountStray(internal::Stray kind, int64_t event_time) override {
    proto::SliceResult& slice = *result_.mutable_slices()->rbegin();
    proto::StrayRows& rows =
        kind == internal::Stray::kLate ? *slice.mutable_late() : *slice.mutable_ahead();
    rows.set_count(rows.count() + 1);
    if (rows.count() > 1) return;
    rows.set_event_time_ms(event_time);
    if (position_.record != nullptr) rows.set_offset(position_.record->offset().value());
  }

  size_t Turn() const override {
    const int64_t place = task_.spec.slices().empty() ? int64_t{task_.spec.index()}
                                                      : task_.slice(0).source().partition();
    return static_cast<size_t>(scope_.plan.batch() + place);
  }

  size_t Partition() const override {
    return position_.range ? static_cast<size_t>(position_.range->source.partition.value())
                           : task_.spec.index();
  }

  int slice() const override { return position_.slice; }
  void Revisit(int slice) override {
    if (task_.stage().input) position_ = {slice, RangeOf(task_.slice(slice))};
  }

  absl::Status RejectRow(NodeId node, const internal::RowText& row, std::string_view why) override {
    return rejections_->rows().Reject(node, row, why);
  }
  absl::Status RejectRecord(std::string_view why) override {
    rejections_->RejectRecord(absl::UnknownError(std::string(why)));
    return health_.failure();
  }
  bool skips_bad_records() const override {
    return scope_.policies.on_bad_record != OnBadRecord::kFail;
  }
  void SetRecord(const Record* record) override { position_.record = record; }
  void OnBulkWrite(NodeId sink) override { rejections_->OnBulkWrite(sink); }
  bool skips_bad_rows() const override { return scope_.policies.on_bad_row != OnBadRecord::kFail; }
  internal::SourceRow& source_row() override { return source_row_; }
  void AfterBadRows(std::function<void()> step) override { outputs_.AfterBadRows(std::move(step)); }
  std::span<std::string> Buckets(NodeId node) override { return outputs_.Buckets(node); }
  void Flush(NodeId node, size_t partition) override { outputs_.Flush(node, partition); }
  const Record* record() const override { return position_.record; }
  const Batch& batch() const override { return *task_.batch; }
  const internal::BatchTimes& times() const override { return times_; }
  internal::EventClock& event_clock() override { return event_clock_; }
  internal::StateTable& state() override { return *task_.state; }
  internal::StagingLane& staging() override { return task_.state->staging(); }
  std::shared_ptr<void>& SlotResource(NodeId node) override { return resources_[node]; }

  Task task_;
  BatchScope& scope_;
  SlotResources& resources_;
  const internal::BatchTimes times_;
  internal::EventClock event_clock_;
  internal::SourceRow source_row_;
  proto::TaskResult result_;
  InputPosition position_;
  TaskHealth health_{task_};
  // Operators point into these two, and so go first.
  BucketReader buckets_{task_, health_};
  TaskOutputs outputs_{task_, health_};
  std::optional<OperatorChain> operators_;
  std::optional<Rejections> rejections_;
};

}  // namespace

void RunTask(Task task, SlotResources& resources, proto::ToDriver& report) {
  if (task.scope->cancelled) return;
  // Moved, so that its cursors and lanes are free again before the driver hears.
  const bool succeeded = TaskRun(std::move(task), resources).Run(report);
  if (!succeeded) resources.clear();
}

}  // namespace weir::executor
