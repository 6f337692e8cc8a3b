#ifndef WEIR_API_TESTING_TEST_RUN_H_
#define WEIR_API_TESTING_TEST_RUN_H_

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "api/job.h"
#include "api/testing/memory_executors.h"
#include "api/testing/memory_topics.h"
#include "driver/checkpoint/checkpoint.h"
#include "driver/coordinator.h"
#include "driver/listener_bus.h"
#include "driver/loop.h"
#include "weir/test_options.h"

namespace weir::test_kit {

// What outlasts a run.
struct Surroundings {
  Path folder;
  MemoryTopics topics;
  absl::Time now;
  std::string printed;
};

// A driver with a test's clock, and executors and topics in memory. Destroying it is a crash,
// and after an error that is all it is good for. For one thread.
class TestRun final : driver::LoopHost {
 public:
  // `surroundings` must outlive it.
  static absl::StatusOr<std::unique_ptr<TestRun>> Start(Surroundings& surroundings,
                                                        const std::function<void(Job&)>& build,
                                                        const TestOptions& options,
                                                        DeadLetterOutput dead_letters);

  const Topology& topology() const { return *topology_; }

  // Without `commit`, fails with Cancelled where it would have committed.
  absl::StatusOr<BatchReport> RunBatch(bool commit);
  absl::Status Stop();
  absl::Status KillExecutor();
  absl::Status Rescale(int executors);

 private:
  explicit TestRun(Surroundings& surroundings) : around_(surroundings) {}

  absl::Status Define(const std::function<void(Job&)>& build, const TestOptions& options,
                      DeadLetterOutput dead_letters);
  absl::StatusOr<driver::JobProgress> OpenCheckpoint();
  absl::Status Settle();
  bool IsSettled() const;

  absl::Time Now() override;
  absl::StatusOr<std::optional<driver::ExecutorEvent>> Await(absl::Time deadline) override;
  absl::StatusOr<InputSample> QueryInputs() override;
  void Send(driver::ExecutorId executor, proto::ToExecutor message) override;
  void Dismiss(driver::ExecutorId executor) override;
  void RunAside(std::function<void()> work) override { work(); }
  absl::Status CommitStaged(const driver::StagedRows& rows) override;
  void Measure(const BatchReport& /*report*/, absl::Duration /*write_time*/) override {}
  absl::Status Publish(driver::command::Publish batch) override;
  absl::Status BeforeAppend(const proto::LogEntry& entry) override;

  Surroundings& around_;
  JobDefinition job_;
  int partitions_ = 0;
  std::optional<Topology> topology_;
  CheckpointStorage storage_;
  std::unique_ptr<driver::LogStore> log_;
  std::unique_ptr<driver::Checkpoint> checkpoint_;
  std::optional<driver::RateController> controller_;
  std::optional<driver::Coordinator> coordinator_;
  std::optional<driver::Loop> loop_;
  driver::ListenerBus bus_;
  std::optional<MemoryExecutors> executors_;
  std::deque<driver::ExecutorId> staying_;  // Oldest first.

  absl::Time tick_;
  bool commit_ = true;
  std::optional<BatchReport> report_;
  bool stopping_ = false;
  absl::Time retry_time_;  // Runs ahead of the test's clock while a retry is waited out.
};

}  // namespace weir::test_kit

#endif  // WEIR_API_TESTING_TEST_RUN_H_
