#ifndef WEIR_API_TESTING_MEMORY_EXECUTORS_H_
#define WEIR_API_TESTING_MEMORY_EXECUTORS_H_

#include <map>
#include <memory>
#include <set>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "api/testing/memory_topics.h"
#include "common/job_definition.h"
#include "common/queue.h"
#include "driver/scheduler/placement.h"
#include "executor/worker.h"

namespace weir::test_kit {

// The executors of one run: real workers in this process, joined by calls instead of a network.
// For one thread.
class MemoryExecutors final : rpc::PeerClient {
 public:
  using Message = std::pair<driver::ExecutorId, proto::ToDriver>;

  // The references must outlive it.
  MemoryExecutors(const JobDefinition& job, const Topology& topology, const MemoryTopics& topics,
                  std::string job_id, Epoch epoch);
  ~MemoryExecutors() override;

  absl::StatusOr<std::pair<driver::ExecutorId, proto::Ready>> Start();
  void End(driver::ExecutorId id);

  void Send(driver::ExecutorId id, const proto::ToExecutor& message);

  // Waits for a message. Returns none once every task, save and release has been answered.
  std::optional<Message> Await();

 private:
  class Link;
  struct Executor {
    std::shared_ptr<const executor::Session> session;
    std::shared_ptr<executor::Worker> worker;
  };

  Executor Find(const std::string& address);
  absl::StatusOr<std::string> Fetch(const std::string& address, const proto::FetchRequest& request,
                                    absl::Duration timeout) override;
  absl::Status Replicate(const std::string& address, const proto::Replica& replica,
                         absl::Duration timeout) override;

  const JobDefinition& job_;
  const Topology& topology_;
  const MemoryTopics& topics_;
  const std::string job_id_;
  const Epoch epoch_;
  driver::ExecutorId last_id_;
  int64_t unanswered_ = 0;
  std::set<driver::ExecutorId> unconfirmed_;
  Queue<Message> inbox_{1 << 16};
  Mutex mutex_;  // Tasks look for their peers.
  std::map<std::string, Executor> executors_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace weir::test_kit

#endif  // WEIR_API_TESTING_MEMORY_EXECUTORS_H_
