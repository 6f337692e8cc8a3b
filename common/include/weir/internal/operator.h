// How a task runs the graph's nodes: what an operator is, and what the executor offers it.

#ifndef WEIR_INTERNAL_OPERATOR_H_
#define WEIR_INTERNAL_OPERATOR_H_

#include <array>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "weir/batch.h"
#include "weir/emitter.h"
#include "weir/internal/state_table.h"
#include "weir/record.h"
#include "weir/sink.h"
#include "weir/task_error.h"
#include "weir/two_phase_sink.h"

namespace weir::internal {

// An index into Graph::nodes. A node comes after its parents.
using NodeId = uint32_t;

// One node's instance within one task.
class Operator {
 public:
  virtual ~Operator() = default;

  // Both are called on parents before children. A task covers any number of partitions, and an
  // operator may emit until its EndPartition() returns. Finish() ends a task that has not failed.
  virtual void EndPartition(const PartitionContext& /*partition*/) {}
  virtual void Finish() {}
};

template <typename T>
class Consumer : public Operator, public Emitter<T> {
 public:
  using Input = T;
};

inline constexpr int64_t kNoTime = std::numeric_limits<int64_t>::min();

constexpr int64_t RoundDown(int64_t time, int64_t step) {
  return time - (time % step + step) % step;
}

// What a batch's plan says about time, in milliseconds since the Unix epoch.
struct BatchTimes {
  // The batch takes the windows' clock through (since, until].
  int64_t since = 0;
  int64_t until = 0;
  // Rows from before the first are late, and windows that end by the second are closed.
  int64_t last_watermark = kNoTime;
  int64_t watermark = kNoTime;
  bool close_windows = false;
  // In a stage that reads an input: the last watermark, or under LateRows::kAfterWindow the start
  // of the windows that it left open.
  int64_t earliest_on_time = kNoTime;
};

// How the event times of the rows that reach a node stand to the plan's watermark.
struct Lag {
  // They can be so far behind it, because an outer join before the node has held them that long.
  int64_t ms = 0;
  // They can be further behind still, if a window of theirs is open. See LateRows::kAfterWindow.
  bool late_rows = false;
};

// What the operators of one task share about event time.
struct EventClock {
  int64_t row_time = kNoTime;  // Of the row that is passing through.
  int64_t latest = kNoTime;    // In the partition so far.
};

// Why a row's event time is warned about.
enum class Stray : uint8_t { kLate, kAhead };

// A row as a message or a dead letter shows it.
struct RowText {
  std::optional<std::string> key;
  std::string row;
  bool whole = true;  // No part of it is a "?".
};

// The row that the rows now passing through were made from, if they come from no one record and
// --on_bad_row may leave them out. Otherwise `row` is null.
struct SourceRow {
  const void* row = nullptr;
  RowText (*text)(const void* row) = nullptr;
};

// The output of a stage's root on which the executor sends the dead letters of bad rows.
inline constexpr size_t kBadRowsPort = 3;

// What one lane of a two-phase output has been given since the last snapshot.
struct StagingLane {
  OutputInfo output;
  std::unique_ptr<Stager> writer{};  // Null until it has rows.
  BatchId last_batch{};              // The last that it took. A task may be tried again after that.
};

// What the executor offers to the operators of a task.
class TaskServices {
 public:
  // Fails the task with the first such status. Rows may go on arriving for a moment.
  virtual void Fail(absl::Status status) = 0;

  // A sink node's writer has refused this row, or failed on it in another way.
  virtual void OnWriteError(NodeId sink, const absl::Status& why, const RowText& row) = 0;

  // Comes before each Write() to a BulkWriter, so that a refusal can be traced to its record.
  virtual void OnBulkWrite(NodeId sink) = 0;

  // Applies --on_bad_row to a row that failed at or after the node. Returns an error if the task
  // must fail.
  virtual absl::Status RejectRow(NodeId node, const RowText& row, std::string_view why) = 0;
  virtual bool skips_bad_rows() const = 0;
  virtual SourceRow& source_row() = 0;

  // Calls `step` at the end of the task, once the bad rows so far are on record.
  virtual void AfterBadRows(std::function<void()> step) = 0;

  virtual void CountStray(Stray kind, int64_t event_time) = 0;

  // Adds a line of that node's to the driver's standard output.
  virtual void Print(NodeId node, std::string_view line) = 0;

  // The buffers of a node that writes a shuffle, one for each partition of the shuffle.
  virtual std::span<std::string> Buckets(NodeId node) = 0;

  // Takes the whole rows that one of those holds, and leaves it empty.
  virtual void Flush(NodeId node, size_t partition) = 0;

  // Differs between the tasks of a stage and between batches, and is the same in a replay.
  virtual size_t Turn() const = 0;

  // The number of the partition that is passing through: Kafka's, or after a shuffle the lane's.
  virtual size_t Partition() const = 0;

  // The input record that the rows now passing through were made from, or null if there is none.
  virtual const Record* record() const = 0;

  // These two are for an operator that holds rows past the end of their partition, up to Finish().
  // None after it in the stage may act on EndPartition() or set event times. It notes the slice,
  // which is the partition's number within the task, and revisits that before it emits the rows.
  virtual int slice() const = 0;
  virtual void Revisit(int slice) = 0;

  // These three are for an operator that holds records back, and must be its input's only child.
  // The first says which record of this partition the next rows were made from, or null for none.
  // It needs its key, value and headers only if the job skips bad records, and must stay valid
  // until the next call. The second applies --on_bad_record to it, and returns an error if the task
  // must fail.
  virtual void SetRecord(const Record* record) = 0;
  virtual absl::Status RejectRecord(std::string_view why) = 0;
  virtual bool skips_bad_records() const = 0;

  virtual const Batch& batch() const = 0;
  virtual const BatchTimes& times() const = 0;
  virtual EventClock& event_clock() = 0;

  // This lane of the stage's state, if its root has a name.
  virtual StateTable& state() = 0;
  // The same, if its root is a two-phase output.
  virtual StagingLane& staging() = 0;

  // Begins the batch on a sink node's lane. Null if rows are to be dropped, because the lane
  // already holds this batch or the task has failed.
  virtual LaneWriter* BeginWrite(NodeId node) = 0;

  // Where the node keeps things between the tasks of this slot. See Wiring::PerSlot().
  virtual std::shared_ptr<void>& SlotResource(NodeId node) = 0;

 protected:
  ~TaskServices() = default;
};

struct Wiring {
  TaskServices& task;
  NodeId node;
  std::span<Operator* const> children;                      // Each consumes the node's row type.
  std::array<std::span<Operator* const>, 2> side_children;  // Those of ports 1 and 2.
  int64_t slide_ms;
  Lag lag{};

  // The batch's times, with the watermarks that hold for this node's rows.
  BatchTimes event_times() const {
    BatchTimes times = task.times();
    for (int64_t* watermark : {&times.last_watermark, &times.watermark}) {
      if (*watermark != kNoTime) *watermark -= lag.ms;
    }
    return times;
  }

  std::span<Operator* const> ChildrenAt(size_t port) const {
    return port == 0 ? children : side_children[port - 1];
  }

  // The node's own T, for what is too costly to make for each task, such as a prepared query. Each
  // slot of an executor has one, which `make()` returns the first time, so it needs no lock. It
  // lasts until the executor exits or a task fails in that slot. It is no place for state: a task
  // can run in any slot, so its results must not depend on the tasks before it.
  template <typename T, typename Make>
  T& PerSlot(const Make& make) const {
    std::shared_ptr<void>& kept = task.SlotResource(node);
    if (kept == nullptr) kept = std::shared_ptr<T>(new T(make()));
    return *static_cast<T*>(kept.get());
  }
};

// Gives each row to all of a node's children, and costs nothing when there is one.
template <typename T>
class Downstream final : private Emitter<T> {
 public:
  explicit Downstream(std::span<Operator* const> children) {
    for (Operator* child : children) children_.push_back(static_cast<Consumer<T>*>(child));
    if (children_.size() == 1) target_ = children_.front();
  }
  Downstream(const Downstream&) = delete;
  Downstream& operator=(const Downstream&) = delete;
  ~Downstream() = default;

  const std::vector<Emitter<T>*>& children() const { return children_; }
  Emitter<T>& emitter() const { return *target_; }
  void Emit(const T& row) const { (*target_)(row); }
  bool empty() const { return children_.empty(); }

 private:
  void operator()(const T& row) override {
    for (Emitter<T>* child : children_) (*child)(row);
  }

  std::vector<Emitter<T>*> children_;
  Emitter<T>* target_ = this;
};

}  // namespace weir::internal

#endif  // WEIR_INTERNAL_OPERATOR_H_
