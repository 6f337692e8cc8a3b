#ifndef WEIR_EXECUTOR_STATE_STATE_STORE_H_
#define WEIR_EXECUTOR_STATE_STATE_STORE_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <thread>
#include <utility>

#include "absl/status/statusor.h"
#include "common/mutex.h"
#include "common/queue.h"
#include "common/storage/storage.h"
#include "executor/session.h"
#include "executor/state/state_lane.h"
#include "proto/messages.pb.h"

namespace weir::executor {

// The state that an executor holds. The const methods are for any thread, and the rest for the
// one that reads from the driver.
//
// A lane has one task at a time and needs no lock of its own: the driver sends a retry or a
// SnapshotOrder only once it has the last task's result, and otherwise has the lane loaded anew.
class StateStore {
 public:
  // `storage` must outlive it, and is null if the job has no checkpoint.
  StateStore(Storage* storage, int64_t state_mb, absl::Duration outage_limit = {});
  StateStore(const StateStore&) = delete;
  StateStore& operator=(const StateStore&) = delete;
  ~StateStore();

  // The task's lane: an empty one if it is to be loaded, and null if it should be here and is not.
  std::shared_ptr<StateLane> Use(const Session& session, const proto::Task& task);

  absl::Status Load(const proto::Task::Load& load, const std::atomic<bool>& cancelled,
                    StateLane& lane) const;

  int64_t Bytes() const;

  // Fails with ResourceExhausted if the lanes are over --state_mb.
  absl::Status CheckRoom() const;

  // Captures the lanes at once. Another thread writes them, and tells the driver.
  void TakeSnapshot(const std::shared_ptr<const Session>& session,
                    const proto::SnapshotOrder& snapshot);

  // Drops all lanes but the release's.
  void Keep(const proto::ToExecutor::Release& release);

 private:
  absl::StatusOr<std::string> Stage(Stager& writer);

  Storage* const storage_;
  const int64_t state_mb_;
  const absl::Duration outage_limit_;
  Latch closing_;
  mutable Mutex mutex_;
  std::map<std::pair<StageId, uint32_t>, std::shared_ptr<StateLane>> lanes_ ABSL_GUARDED_BY(mutex_);
  // Writing a lane or freeing one takes long, and must not hold up the next launch.
  Queue<std::function<void()>> chores_{1 << 16};
  std::jthread helper_;
};

}  // namespace weir::executor

#endif  // WEIR_EXECUTOR_STATE_STATE_STORE_H_
