// The interface that every exactly-once sink is written on, Weir's own included.
//
// An output is written through a fixed number of lanes. Each time a batch runs, a lane gets the
// same rows. So a writer that stores the batch's id atomically with those rows, and reports it
// when the lane is next opened, is exactly-once: Weir does not offer it that batch again.
//
// Any method may fail. Weir then destroys the writer and opens the lane anew, possibly on another
// executor. Unavailable is retried for --outage_limit, DataLoss fails the job at once, and any
// other error or exception is tried --max_task_attempts times.

#ifndef WEIR_SINK_H_
#define WEIR_SINK_H_

#include <compare>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "weir/batch.h"
#include "weir/ids.h"

namespace weir {

struct OutputInfo {
  // 32 hexadecimal digits, kept in the checkpoint. Without one, each run has its own.
  std::string job_id;
  // Whether there is a checkpoint. If not, no later run will open these lanes.
  bool resumable = false;
  // The name given to Write(): letters, digits, '_' and '-'.
  std::string name;
  // --brokers, and the properties in --kafka_config. They may hold secrets.
  std::string brokers;
  std::map<std::string, std::string> kafka_properties;
};

// Says which of two writers of a lane is the newer. The older may be frozen rather than dead, so
// it must not be able to store a batch that the newer also stores.
struct FencingToken {
  Epoch epoch;
  int64_t sequence = 0;

  friend auto operator<=>(const FencingToken&, const FencingToken&) = default;
};

struct Lane {
  OutputInfo output;
  int index = 0;
  FencingToken token;
};

// A batch's id and time, which is to the millisecond. The time tells it from another batch that got
// the same id because the checkpoint was put back to an old copy.
struct StoredBatch {
  BatchId id;
  absl::Time time;

  friend bool operator==(const StoredBatch&, const StoredBatch&) = default;
};

// Writes one lane, batch after batch. Weir owns it and calls it from one thread at a time. Each
// batch is either Begin(), Write() for each row and Commit(), or Idle(). The destructor must
// leave uncommitted rows uncommitted.
class LaneWriter {
 public:
  virtual ~LaneWriter() = default;

  // The last batch that the lane held when it was opened, if any.
  virtual std::optional<StoredBatch> stored_batch() const = 0;

  virtual absl::Status Begin(const Batch& batch) = 0;

  // Makes the batch's rows, id and time durable, all or none.
  virtual absl::Status Commit(const Batch& batch) = 0;

  // A batch went by with nothing for this lane to write.
  virtual absl::Status Idle() { return absl::OkStatus(); }

  // The job is stopping cleanly: make visible whatever is committed and is not yet.
  virtual absl::Status Close() { return absl::OkStatus(); }
};

template <typename Row>
class SinkWriter : public LaneWriter {
 public:
  // `row` is valid only during the call. OutOfRange refuses this row alone, and makes its record a
  // bad one: if --on_bad_record goes past it, the writer is used further.
  virtual absl::Status Write(const Row& row) = 0;
};

// Every process of the job makes its own sink as it builds the graph, so a constructor should
// only keep its options. Methods may be called from several threads at once.
template <typename Row>
class Sink {
 public:
  virtual ~Sink() = default;

  // Called on the driver at start. Returns a phrase for the log that says where rows go and under
  // which guarantee. InvalidArgument ends the job as bad usage, and any other error as a failure,
  // except Unavailable in a job that resumes from a checkpoint.
  virtual absl::StatusOr<std::string> Describe(const OutputInfo& output) const = 0;

  // Called on an executor. Shuts out the lane's earlier writers, and only then reads which batch
  // the lane holds.
  virtual absl::StatusOr<std::unique_ptr<SinkWriter<Row>>> Open(const Lane& lane) const = 0;
};

}  // namespace weir

#endif  // WEIR_SINK_H_
