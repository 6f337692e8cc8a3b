#include "driver/scheduler/batch_run.h"

#include "api/cli/flags.h"
#include "driver/options.h"
#include "tests/support.h"
#include "weir/weir.h"

namespace weir::driver {
namespace {

using ::absl::Seconds;
using ::testing::IsEmpty;
using ::testing::SizeIs;

// Two input tasks, which print, and then one task after a shuffle.
Topology TwoStages(bool input_has_output) {
  Graph graph;
  const auto records = Job(&graph).Kafka();
  if (input_has_output) records.Write("raw", ConsoleSink());
  records.Repartition(1).Write("out", ConsoleSink());
  return *Topology::Create(graph, 8);
}

proto::BatchPlan TwoSlices() {
  proto::BatchPlan plan;
  for (int partition = 0; partition < 2; ++partition) {
    proto::Slice& slice = *plan.add_slices();
    slice.mutable_source()->set_input("kafka");
    slice.mutable_source()->set_topic("t");
    slice.mutable_source()->set_partition(partition);
    slice.set_until(10);
    slice.set_parts(1);
  }
  return plan;
}

class BatchRunTest : public testing::Test {
 protected:
  struct Sent {
    ExecutorId executor;
    proto::Task task;
  };

  explicit BatchRunTest(bool input_has_output = false) : topology_(TwoStages(input_has_output)) {
    Join(1);
    Join(2);
  }

  void Join(int id) {
    executors_[ExecutorId(id)].set_slots(1);
    executors_[ExecutorId(id)].set_address("e" + std::to_string(id));
  }

  void Lose(ExecutorId id) {
    run_->OnExecutorLost(id);
    executors_.erase(id);
  }

  std::vector<Sent> Launch() {
    std::vector<Sent> sent;
    for (const auto& [executor, launch] : run_->Launch(now_)) {
      for (const proto::Task& task : launch.tasks()) sent.push_back({executor, task});
    }
    return sent;
  }

  std::vector<BucketLocation> BucketsOf(const Sent& sent) const {
    return UnpackBuckets(sent.task, topology_.stages()[1].shuffle);
  }

  void Answer(const Sent& sent, const absl::Status& status = {}, const std::string& peer = "") {
    proto::TaskResult result;
    result.set_attempt(sent.task.attempt());
    result.set_code(status.raw_code());
    result.set_error(std::string(status.message()));
    result.set_unreachable(peer);
    result.add_slices()->set_records(7);
    result.add_shuffles()->set_shuffle(topology_.stages()[1].shuffle);
    result.mutable_shuffles(0)->add_bucket_sizes(5);
    run_->OnResult(result, now_);
  }

  // Fails one task until the batch gives up, and returns how many attempts that took.
  int FailForEver(const absl::Status& error) {
    std::vector<Sent> sent = Launch();
    Answer(sent[1]);
    for (int attempts = 1;; ++attempts) {
      Answer(sent.at(0), error);
      if (!run_->status().ok()) return attempts;
      for (sent = Launch(); sent.empty(); sent = Launch()) now_ = run_->wake_time();
    }
  }

  const Settings settings_ = DefaultSettings();
  const Topology topology_;
  Executors executors_;
  const BlockHolders holders_;
  const StateLocations state_;
  const BatchRun::Context context_{CoordinatorOptions(settings_).tasks, topology_, executors_,
                                   holders_, state_};
  Placement placement_{Seconds(1)};
  std::optional<BatchRun> run_{std::in_place, context_, placement_, TwoSlices(), InputView()};
  absl::Time now_ = absl::UnixEpoch();
};

TEST_F(BatchRunTest, MergesInAFixedOrderAndIgnoresRepeatedResults) {
  const std::vector<Sent> maps = Launch();
  Answer(maps.at(1));
  Answer(maps.at(1));
  EXPECT_THAT(Launch(), IsEmpty());
  Answer(maps.at(0));
  const Sent reduce = Launch().at(0);
  EXPECT_EQ(BucketsOf(reduce).at(0).address, "e1");
  EXPECT_EQ(BucketsOf(reduce).at(1).address, "e2");
  Answer(reduce);
  ASSERT_TRUE(run_->done());
  EXPECT_EQ(run_->Finish(now_).records, 14);
}

TEST_F(BatchRunTest, SendsEachExecutorItsOwnSlicesAndTheRangesOnlyOnceTheyAreNeeded) {
  for (int partition = 0; const auto& [executor, launch] : run_->Launch(now_)) {
    EXPECT_TRUE(launch.has_plan());
    EXPECT_THAT(launch.plan().slices(), IsEmpty());
    EXPECT_FALSE(launch.has_ranges());
    ASSERT_THAT(launch.tasks(0).slices(), SizeIs(1));
    EXPECT_EQ(launch.tasks(0).slices(0).source().partition(), partition++);
    Answer({executor, launch.tasks(0)});
  }
  const proto::Launch reduce = run_->Launch(now_).at(ExecutorId(1));
  EXPECT_FALSE(reduce.has_plan());
  EXPECT_THAT(UnpackRanges(reduce.ranges()), SizeIs(2));
  Answer({ExecutorId(1), reduce.tasks(0)}, absl::UnknownError("try elsewhere"));
  EXPECT_THAT(UnpackRanges(run_->Launch(now_).at(ExecutorId(2)).ranges()), SizeIs(2));
}

TEST(Stage, SeesTheRangesIfTheJobsCodeCan) {
  const auto sees = [](const auto& build) {
    Graph graph;
    build(Job(&graph).Kafka());
    return Topology::Create(graph, 8)->stages().front().sees_ranges;
  };
  EXPECT_FALSE(sees([](auto records) { records.Write("out", ConsoleSink()); }));
  EXPECT_TRUE(sees([](auto records) { records.Write("out", KafkaSink({})); }));
  EXPECT_TRUE(sees([](auto records) { records.ForEachPartition([](const auto&, auto) {}); }));
  EXPECT_TRUE(sees([](Stream<Record> records) {
    records.MapPartitions<int>([](const auto&, auto, auto&) {}).Write("out", ConsoleSink());
  }));
}

TEST_F(BatchRunTest, GivesUpAfterTheAllowedAttempts) {
  EXPECT_EQ(FailForEver(absl::UnknownError("boom")), 4);
  EXPECT_THAT(run_->status(), FailsSaying("boom"));
}

TEST_F(BatchRunTest, DoesNotRetryLostData) {
  EXPECT_EQ(FailForEver(absl::DataLossError("gone")), 1);
}

TEST_F(BatchRunTest, RidesOutAnOutageUpToItsLimit) {
  EXPECT_LT(FailForEver(absl::UnavailableError("down")), 400);
  EXPECT_THAT(run_->status(), FailsSaying("--outage_limit"));
  EXPECT_GE(now_ - absl::UnixEpoch(), absl::Minutes(10));
}

TEST_F(BatchRunTest, RedoesOnlyTheShuffleDataThatWasLost) {
  for (const Sent& map : Launch()) Answer(map);
  ASSERT_EQ(Launch().at(0).executor, ExecutorId(1));
  Lose(ExecutorId(1));
  const std::vector<Sent> redo = Launch();
  ASSERT_THAT(redo, SizeIs(1));
  EXPECT_TRUE(redo[0].task.outputs_off());
  Answer(redo[0]);
  EXPECT_EQ(BucketsOf(Launch().at(0)).at(0).id.attempt(), redo[0].task.attempt());
}

TEST_F(BatchRunTest, WorksRoundAPeerThatOnlyTheDriverCanReach) {
  for (const Sent& map : Launch()) Answer(map);
  Answer(Launch().at(0), absl::UnavailableError("no route"), "e2");
  EXPECT_EQ(Launch().at(0).executor, ExecutorId(1));
}

TEST_F(BatchRunTest, StopsFeedingExecutorsToATaskThatKillsThem) {
  int next = 3;
  for (; run_->status().ok(); ++next) {
    Lose(Launch().at(0).executor);
    Join(next);
  }
  EXPECT_THAT(run_->status(), FailsSaying("executors were lost"));
  EXPECT_LE(next, 23);
}

TEST_F(BatchRunTest, AStragglerGetsOneSpeculativeAttemptElsewhere) {
  const std::vector<Sent> maps = Launch();
  Answer(maps.at(0));
  EXPECT_THAT(Launch(), IsEmpty());
  now_ = run_->wake_time();
  const Sent second = Launch().at(0);
  EXPECT_EQ(second.executor, maps[0].executor);
  now_ += Seconds(100);
  EXPECT_THAT(Launch(), IsEmpty());
  Answer(second);
  const Sent reduce = Launch().at(0);
  EXPECT_EQ(BucketsOf(reduce).at(1).id.attempt(), second.task.attempt());
  EXPECT_NE(reduce.executor, maps[1].executor);
}

TEST_F(BatchRunTest, LooksForStragglersAgainIfItHadToLeaveACheckOut) {
  const std::vector<Sent> maps = Launch();
  Answer(maps.at(0));
  now_ += absl::Milliseconds(990);
  EXPECT_THAT(Launch(), IsEmpty());
  now_ = run_->wake_time();
  EXPECT_THAT(Launch(), IsEmpty());
  now_ = run_->wake_time();
  EXPECT_LE(now_ - absl::UnixEpoch(), absl::Milliseconds(1100));
  EXPECT_THAT(Launch(), SizeIs(1));
}

TEST_F(BatchRunTest, AHotPartitionIsNotAStraggler) {
  proto::BatchPlan plan = TwoSlices();
  plan.mutable_slices(1)->set_until(1000);
  run_.emplace(context_, placement_, plan, InputView());
  const std::vector<Sent> maps = Launch();
  now_ += Seconds(1);
  Answer(maps.at(0));
  now_ += Seconds(100);
  EXPECT_THAT(Launch(), IsEmpty());
}

class BatchRunWithOutputTest : public BatchRunTest {
 protected:
  BatchRunWithOutputTest() : BatchRunTest(true) {}
};

TEST_F(BatchRunWithOutputTest, AStragglerThatWritesGetsNoSpeculativeAttempt) {
  Answer(Launch().at(0));
  now_ += Seconds(100);
  EXPECT_THAT(Launch(), IsEmpty());
}

}  // namespace
}  // namespace weir::driver
