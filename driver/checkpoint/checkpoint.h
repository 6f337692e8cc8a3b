// A job's progress in a folder or a bucket, with one writer at a time. docs/formats.md describes
// the files.
//
// A driver takes charge by creating the next epoch's lease, and only then reads the log. It acts on
// an entry only once that is durable, and no successor can have read the log without it. So
// whatever one driver has acted on, the next has read, however long either is frozen at whatever
// point.

#ifndef WEIR_DRIVER_CHECKPOINT_CHECKPOINT_H_
#define WEIR_DRIVER_CHECKPOINT_CHECKPOINT_H_

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "common/storage/checkpoint_storage.h"
#include "driver/checkpoint/job_progress.h"
#include "weir/ids.h"

namespace weir::driver {

// The writer of one epoch. Every call fails with Aborted once a later epoch has begun, and after
// any failure the object is good for nothing. The log's methods are for one thread at a time, and
// so are the lease's.
class Checkpoint {
 public:
  virtual ~Checkpoint() = default;

  Epoch epoch() const { return epoch_; }

  // What the earlier epochs left.
  const JobProgress& inherited() const { return inherited_; }

  // Replaces all that is stored. Call it before the first Append().
  virtual absl::Status Rewrite(const proto::LogHead& head) = 0;

  // Makes the entry durable, and any that is held. `before` is what it applies to.
  virtual absl::Status Append(const JobProgress& before, const proto::LogEntry& entry) = 0;

  // Where a write is costly, keeps the entry for the next Append() or Flush(), and returns true.
  virtual bool Hold(const proto::LogEntry& /*entry*/) { return false; }
  virtual absl::Status Flush() { return absl::OkStatus(); }

  // Work that deletes what the log no longer needs, if there is any. Any thread may do it.
  virtual std::function<absl::Status()> TakeTidying() { return nullptr; }

  // These two are for any thread. The second may go by an earlier look, and never waits for long.
  virtual absl::Status CheckStillInCharge() = 0;
  virtual absl::Status KnownCharge() { return CheckStillInCharge(); }

  // The lease. A beat shows that the process is not frozen. One that fails can only hand the job to
  // a standby, so errors are left to the log's writes.
  virtual absl::Status BeginBeats() = 0;
  virtual void Beat() = 0;
  // Lets a standby take over at once.
  virtual void Release() {}

 protected:
  explicit Checkpoint(Epoch epoch) : epoch_(epoch) {}

  const Epoch epoch_;
  JobProgress inherited_;
};

// Where the log and the leases are. For one thread. It must outlive what it claims.
class LogStore {
 public:
  // The last driver to take charge.
  struct Holder {
    Epoch epoch;                      // Zero if there has been none.
    std::optional<std::string> beat;  // Changes with each beat. Empty if it is known to be gone.

    friend bool operator==(const Holder&, const Holder&) = default;
  };

  // How often a leader beats, and a standby looks.
  struct Pace {
    absl::Duration beat;
    absl::Duration look;
  };

  // `storage` must outlive the result, and must not be empty.
  static std::unique_ptr<LogStore> In(const CheckpointStorage& storage);

  virtual ~LogStore() = default;

  virtual std::string location() const = 0;
  virtual Pace PaceFor(absl::Duration lease) const = 0;

  // Fails on a savepoint, which none may take.
  virtual absl::StatusOr<Holder> Observe() = 0;

  // Changes nothing, and is safe while a driver runs. Empty if there is no checkpoint.
  virtual absl::StatusOr<std::optional<JobProgress>> Read() = 0;

  // Makes an empty place a checkpoint, whose next epoch comes after that one.
  virtual absl::Status Create(Epoch epoch, const proto::LogHead& head) = 0;

  // Begins the epoch after `latest`. An empty place starts from `fresh`.
  virtual absl::StatusOr<std::unique_ptr<Checkpoint>> Claim(Epoch latest,
                                                            const proto::LogHead& fresh) = 0;
};

// A checkpoint or a savepoint that a command has named.
struct NamedCheckpoint {
  static absl::StatusOr<NamedCheckpoint> Open(const std::string& location);

  // It is an error if there is none.
  absl::StatusOr<JobProgress> Read() const;

  CheckpointStorage storage;
  std::unique_ptr<LogStore> log;
};

}  // namespace weir::driver

#endif  // WEIR_DRIVER_CHECKPOINT_CHECKPOINT_H_
