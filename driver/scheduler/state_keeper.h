#ifndef WEIR_DRIVER_SCHEDULER_STATE_KEEPER_H_
#define WEIR_DRIVER_SCHEDULER_STATE_KEEPER_H_

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "common/policies.h"
#include "driver/checkpoint/job_progress.h"
#include "driver/scheduler/locations.h"

namespace weir::driver {

// The driver's side of state: where each lane lives, when it is saved, and how it comes back. Like
// the Coordinator that it is part of, it reads no clock and sends nothing.
//
// All lanes are always at the same batch. When an executor is lost with some, all go back to the
// last snapshot and the committed batches since then are replayed. A lane moves only when there is
// nothing to replay, by being loaded from the snapshot at its new home.
class StateKeeper {
 public:
  using Leaving = std::set<ExecutorId>;
  using Results = std::span<const proto::SliceResult* const>;

  struct Options {
    bool durable = false;  // Whether the job has a checkpoint.
    absl::Duration snapshot_interval;
    OnDataLoss on_data_loss = OnDataLoss::kFail;
  };

  // All but `options` must outlive it.
  StateKeeper(const Options& options, const Topology& topology, const Executors& executors,
              const JobProgress& progress, Epoch epoch);

  const StateLocations& locations() const { return locations_; }

  // The oldest committed batch that the lanes lack, or null.
  const proto::BatchPlan* next_replay() const;
  void OnReplayed(Results results);
  // For the unfinished batch. Adds to its commit what a replay is to be checked against.
  void OnFinished(Results results, proto::LogEntry& commit);
  // A tick needed no batch, which shows as well as a commit that the job can run.
  void OnRest() { losses_ = 0; }

  // Gives a home to each lane that has none. There must be an executor.
  void Settle(const Leaving& leaving);
  // If no lane has been loaded yet and they can be spread better, takes them back and says so.
  bool OnExecutorJoined(const Leaving& leaving);
  // Returns whether it had any lane, so that all have gone back. Call once it has left the
  // executors.
  bool OnExecutorLost(ExecutorId id);
  bool DependsOn(ExecutorId id) const;
  // For each executor that has lanes.
  std::map<ExecutorId, proto::ToExecutor::Release> Releases() const;

  // An executor that has yet to save its part of the snapshot that is being taken, and when that
  // snapshot began.
  std::optional<std::pair<ExecutorId, absl::Time>> AwaitedWriter() const;

  // These are for the time between batches.
  bool has_batches_since_snapshot() const { return !progress_.replays().empty(); }
  bool SnapshotIsDue(const Leaving& leaving, absl::Time now);
  // Starts a snapshot, unless one is under way, or has yet to have its staged rows committed. There
  // must be nothing to replay.
  std::map<ExecutorId, proto::SnapshotOrder> StartSnapshot(absl::Time now);
  // Whether the next batch has to wait for a snapshot.
  bool HoldsBatches(const Leaving& leaving) const;
  // Takes lanes from the executors that are leaving or have too many, if all is saved.
  void Rebalance(const Leaving& leaving);

  void OnFileWritten(const proto::SnapshotResult& result);
  // The entry that makes a finished snapshot count.
  std::optional<proto::LogEntry> TakeUnlogged();
  // Tells, as of now, whether the state folder still needs a file.
  std::function<bool(const std::string&)> FileFilter() const;

  // An error once state is lost, or cannot be saved or brought back.
  const absl::Status& status() const { return status_; }

 private:
  using Homes = std::vector<std::optional<ExecutorId>>;

  // Between two losses, executors can only join and ask to leave, so their numbers show any change.
  struct Balance {
    size_t executors = 0;
    size_t leaving = 0;
    bool wants_to_move = false;
  };

  Homes Balanced(const Leaving& leaving) const;
  bool WantsToMove(const Leaving& leaving) const;
  int64_t SlicesSinceSnapshot() const;
  std::vector<std::vector<proto::StateFile>> FilesByLane(const std::string& state) const;
  void OnApplied();
  BatchId FirstBatchOf(const std::string& state) const;

  const Options options_;
  const Topology& topology_;
  const Executors& executors_;
  const JobProgress& progress_;
  const Epoch epoch_;
  StateLocations locations_;
  // What WantsToMove() found last, unless a home has changed or an executor has gone since.
  mutable std::optional<Balance> balance_;
  BatchId applied_;  // The last batch that the lanes have had.
  int losses_ = 0;   // Since the last commit.
  bool warned_of_early_commits_ = false;

  std::optional<absl::Time> last_snapshot_;
  int64_t files_named_ = 0;
  std::optional<proto::LogEntry> snapshot_;
  // By the name of each lane's file, with its writer. The pointers are into `snapshot_`.
  std::map<std::string, std::tuple<proto::State*, proto::StateFile*, ExecutorId>> unwritten_;
  absl::Status status_;
};

}  // namespace weir::driver

#endif  // WEIR_DRIVER_SCHEDULER_STATE_KEEPER_H_
