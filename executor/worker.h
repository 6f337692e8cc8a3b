#ifndef WEIR_EXECUTOR_WORKER_H_
#define WEIR_EXECUTOR_WORKER_H_

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "common/job_definition.h"
#include "common/mutex.h"
#include "common/queue.h"
#include "common/storage/checkpoint_storage.h"
#include "executor/lane_table.h"
#include "executor/receiver/receiver_host.h"
#include "executor/reporter.h"
#include "executor/task/task.h"
#include "executor/vitals.h"
#include "kafka/reader/range_reader.h"
#include "proto/messages.pb.h"

namespace weir::executor {

// The part of an executor that outlasts a session: its slots, readers, receivers and open lanes.
// ReadChunk(), KeepReplica() and AddMetrics() are for any thread, and the rest for the one that
// reads from the driver.
class Worker {
 public:
  using ReaderFactory = std::function<absl::StatusOr<std::unique_ptr<kafka::RangeReader>>(
      const std::string& input, const kafka::ReaderOptions&)>;

  // `job` must outlive it.
  static absl::StatusOr<std::unique_ptr<Worker>> Create(const JobDefinition& job, int slots,
                                                        const ReaderFactory& make_reader);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  // Cancels the running tasks, and waits for them.
  ~Worker();

  // For a session, which must not outlive the worker.
  std::unique_ptr<BlockStore> NewBlockStore() const;

  void BeginSession(std::shared_ptr<const Session> session);
  // Does not wait for the work that the message starts.
  void Obey(const std::shared_ptr<const Session>& session, const proto::ToExecutor& message);
  void EndSession();

  absl::StatusOr<std::string> ReadChunk(const proto::FetchRequest& request);
  absl::Status KeepReplica(const proto::Replica& replica);
  void AddMetrics(Metrics& out);

 private:
  Worker(const JobDefinition& job, CheckpointStorage storage,
         std::shared_ptr<std::atomic<bool>> closing);

  void Launch(const std::shared_ptr<const Session>& session, const proto::Launch& launch);
  absl::StatusOr<std::shared_ptr<const Session>> SessionOf(const proto::BlockId& block);
  proto::Usage Measure();
  std::shared_ptr<BatchScope> scope();
  void SetScope(std::shared_ptr<BatchScope> scope);
  void OpenCursors(std::vector<Task>& tasks, const std::string& input, kafka::RangeReader& reader);

  const JobDefinition& job_;
  const std::shared_ptr<std::atomic<bool>> closing_;  // Ends any wait for the storage.
  const CheckpointStorage storage_;
  const TaskPolicies policies_;
  const SpoolLimits shuffle_limits_;
  std::map<std::string, std::unique_ptr<kafka::RangeReader>> readers_;
  LaneTable lanes_;
  StateStore state_;
  ReceiverHost receivers_;
  Mutex mutex_;
  std::shared_ptr<const Session> session_ ABSL_GUARDED_BY(mutex_);
  std::shared_ptr<BatchScope> scope_ ABSL_GUARDED_BY(mutex_);
  std::shared_ptr<const Batch> batch_;  // For the tasks of that scope.
  Reporter reporter_{[this] { return Measure(); }};
  Vitals vitals_;
  Queue<Task> queue_{1 << 20};
  std::vector<std::jthread> slots_;
};

}  // namespace weir::executor

#endif  // WEIR_EXECUTOR_WORKER_H_
