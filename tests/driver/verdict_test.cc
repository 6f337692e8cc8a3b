#include "driver/http/verdict.h"

#include <gmock/gmock.h>

#include "driver/drain_bar.h"

namespace weir::driver {
namespace {

using absl::Milliseconds;

// Ten seconds of a job that reads 1,000 records a second from two partitions, and then shuffles.
class VerdictTest : public testing::Test {
 protected:
  VerdictTest() {
    status_.role = JobStatus::Role::kLeader;
    status_.stages = {{"the input"}, {"the sink"}};
    status_.now = now_;
    status_.executors_needed = 3;
    now_->executors.resize(1);
    now_->partitions.resize(2, {.id = {}, .end = Offset(0)});
  }

  // The times are those of the three tasks.
  std::string After(std::array<int, 3> ms, int64_t first_lag, int64_t last_lag) {
    BatchStatus batch;
    for (const int i : {0, 1, 2}) {
      const absl::Duration time = Milliseconds(ms.at(static_cast<size_t>(i)));
      batch.tasks.push_back({.stage = i < 2 ? 0U : 1U, .done = true, .time = time, .busy = time});
      if (i < 2)
        batch.tasks.back().inputs = {
            {std::make_shared<std::string>("t"), PartitionId(i), Offset(0), Offset(50)}};
    }
    status_.usual_time = batch.report.processing_time =
        Milliseconds(std::max(ms[0], ms[1]) + ms[2]);
    status_.timeline = {};
    status_.backlog = {};
    for (int i = 0; i <= 10; ++i) {
      now_->lag = first_lag + (last_lag - first_lag) * i / 10;
      status_.timeline.Add(batch.report);
      status_.timeline.End(absl::FromUnixSeconds(i), status_.interval, {});
      status_.backlog.Add(absl::FromUnixSeconds(i), *now_->lag, 1000, {});
    }
    status_.batches = {};
    status_.batches.Add(std::make_shared<BatchStatus>(batch));
    status_.totals.batches = 1;
    return Judged().sentence;
  }

  Verdict Judged() const { return Judge(status_, status_.last_progress); }

  void RunFor(absl::Duration time, const TaskReport& task) {
    BatchStatus running{.tasks = {task}};
    running.report.id = BatchId(7);
    running.report.processing_time = time;
    status_.running = std::make_shared<BatchStatus>(running);
  }

  const std::shared_ptr<Overview> now_ = std::make_shared<Overview>();
  JobStatus status_{"job", Milliseconds(100)};
};

TEST_F(VerdictTest, NamesWhatHoldsTheJobBack) {
  EXPECT_EQ(After({2, 2, 1}, 0, 100), "The job keeps up: batches take 3 ms of their 100 ms.");
  EXPECT_EQ(After({2, 2, 298}, 0, 0),
            "The job keeps up, but late: batches take 300 ms of their 100 ms, and most of the time "
            "goes to the sink.");
  EXPECT_EQ(After({90, 80, 10}, 70'000, 69'000),
            "The job is catching up, with 69000 records and about 12 minutes to go: most of the "
            "time goes to the input.");
  EXPECT_EQ(After({5, 90, 10}, 0, 5000),
            "The job is falling behind, with 5000 records to go: most of the time goes to the "
            "input, on topic t partition 1.");
  status_.limit = JobStatus::Limit::kCap;
  EXPECT_EQ(After({2, 2, 1}, 5000, 5000),
            "The job is behind, with 5000 records to go: its rate cap holds it back.");
  EXPECT_THAT(After({2, 2, 98}, 0, 5000), testing::EndsWith("the sink."));
  status_.limit = JobStatus::Limit::kFirstBatch;
  EXPECT_THAT(After({2, 2, 1}, 0, 5000), testing::HasSubstr("--first_batch_records"));
  status_.limit = JobStatus::Limit::kShuffleMemory;
  EXPECT_THAT(After({2, 2, 1}, 0, 5000), testing::HasSubstr("--shuffle_mb"));
}

TEST_F(VerdictTest, AStallComesBeforeOldBatches) {
  After({2, 2, 1}, 0, 0);
  EXPECT_EQ(Judged().executors_needed, 3);
  EXPECT_THAT(Judge(status_, status_.last_progress + absl::Seconds(3)).sentence,
              testing::StartsWith("No batch has finished for 3.0 s"));
  now_->snapshot_writer = "h:2";
  now_->snapshot_began = status_.last_progress - absl::Seconds(60);
  EXPECT_EQ(Judge(status_, status_.last_progress).state, Verdict::State::kKeepingUp);
  EXPECT_EQ(Judge(status_, status_.last_progress + absl::Seconds(1)).sentence,
            "Executor h:2 has been saving its state or an output's rows for 61.0 s.");
  status_.commit_error = "no catalog";
  EXPECT_EQ(Judged().sentence, "An output cannot commit its rows: no catalog.");
  EXPECT_EQ(Judged().executors_needed, std::nullopt);
  now_->receivers = {{.input = "in", .error = "refused"}};
  EXPECT_EQ(Judged().sentence,
            "Receiver 0 of input 'in' has stored nothing since it failed: refused.");
  RunFor(absl::Seconds(3), {.stage = 1,
                            .executor = std::make_shared<std::string>("h:1"),
                            .failures = 1,
                            .error = "no route"});
  EXPECT_EQ(Judged().sentence,
            "Batch 7 has been running for 3.0 s, held up in the sink on executor h:1: no route.");
  EXPECT_EQ(Judged().batch, BatchId(7));
  now_->partitions[1] = {.id = {"in", {"t", PartitionId(1)}}, .silent = true};
  EXPECT_EQ(Judged().sentence, "Kafka gives no end offset for topic t partition 1.");
  now_->executors.clear();
  EXPECT_EQ(Judged().state, Verdict::State::kStalled);
}

TEST_F(VerdictTest, ALongIntervalHidesNoFailingTask) {
  status_.interval = absl::Minutes(10);
  After({2, 2, 1}, 0, 0);
  RunFor(absl::Seconds(3), {});
  EXPECT_EQ(Judged().state, Verdict::State::kKeepingUp);
  RunFor(absl::Seconds(3), {.failures = 1});
  EXPECT_EQ(Judged().state, Verdict::State::kStalled);
}

TEST(DrainBar, ShowsTheShareTheRateAndTheTimeLeft) {
  BatchReport report;
  report.records = 100;
  report.processing_time = absl::Seconds(2);
  EXPECT_EQ(DrainBar().After(BatchReport(), 0, absl::UnixEpoch()), "");
  report.inputs.emplace_back().range.until = Offset(100);
  EXPECT_EQ(DrainBar().After(report, 300, absl::UnixEpoch()),
            "[#####               ]  25%  50 records/s  6s left");
}

}  // namespace
}  // namespace weir::driver
