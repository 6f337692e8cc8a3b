// The interface for an output that takes many batches in one commit, such as a table of files.
//
// Between two snapshots, each lane gives its rows to a writer. At a snapshot, the writers stage
// them: they make them durable, and leave them hidden. The checkpoint records what was staged, and
// only then does the driver commit it. After a crash Weir finishes a commit that it has recorded,
// and gives the rows that came after it to new writers.
//
// Any method may fail, and is then called again with the same arguments. Unavailable is retried for
// --outage_limit, and DataLoss fails the job at once.

#ifndef WEIR_TWO_PHASE_SINK_H_
#define WEIR_TWO_PHASE_SINK_H_

#include <memory>
#include <span>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "weir/ids.h"
#include "weir/sink.h"

namespace weir {

// Weir owns it, and calls it from one thread at a time. It may be destroyed at any point.
class Stager {
 public:
  virtual ~Stager() = default;

  // The last call. Returns what Commit() needs to find the rows, in at most 64 KiB. The next
  // writer of the lane takes rows meanwhile.
  virtual absl::StatusOr<std::string> Stage() = 0;
};

template <typename Row>
class StagingWriter : public Stager {
 public:
  // Takes all of the lane's rows of one batch, or after an error none of them. They are valid only
  // during the call.
  virtual absl::Status Write(std::span<const Row> rows) = 0;
};

// The driver's half of a TwoPhaseSink.
class Committer {
 public:
  virtual ~Committer() = default;

  // As Sink::Describe().
  virtual absl::StatusOr<std::string> Describe(const OutputInfo& output) const = 0;

  // The batch of the last Commit() for this job and output, or zero. If the checkpoint does not
  // know of it, the job stops.
  virtual absl::StatusOr<BatchId> CommittedBatch(const OutputInfo& output) const = 0;

  // Makes those rows visible, and records `batch`. It must add nothing if that batch or a later one
  // is recorded, also when two calls run at once: a driver that was frozen may make this call at
  // any later time. Whatever else was staged with a first batch up to `batch` may be deleted.
  virtual absl::Status Commit(const OutputInfo& output, BatchId batch,
                              std::span<const std::string> staged) const = 0;
};

// Every process of the job makes its own, so a constructor should only keep its options. Methods
// may be called from several threads at once.
template <typename Row>
class TwoPhaseSink : public Committer {
 public:
  // Called on an executor, once a lane has rows. `first` is their batch.
  virtual absl::StatusOr<std::unique_ptr<StagingWriter<Row>>> Open(const OutputInfo& output,
                                                                   BatchId first) const = 0;
};

}  // namespace weir

#endif  // WEIR_TWO_PHASE_SINK_H_
