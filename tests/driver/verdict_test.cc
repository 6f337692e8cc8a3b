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
    status_.now.executors.resize(1);
    status_.now.partitions.resize(2, {.id = {}, .end = Offset(0)});
  }

  // The times are those of the three tasks.
  std::string After(std::array<int, 3> ms, int64_t first_lag, int64_t last_lag) {
    BatchStatus batch;
    for (const int i : {0, 1, 2}) {
      const absl::Duration time = Milliseconds(ms.at(static_cast<size_t>(i)));
      batch.tasks.push_back({.stage = i < 2 ? 0U : 1U, .done = true, .time = time, .busy = time});
      if (i < 2) batch.tasks.back().inputs = {{{{"t", PartitionId(i)}, Offset(0), Offset(50)}, ""}};
    }
    batch.report.processing_time = Milliseconds(std::max(ms[0], ms[1]) + ms[2]);
    status_.timeline.clear();
    for (int i = 0; i <= 10; ++i) {
      status_.timeline.push_back({.time = {},
                                  .span = absl::Seconds(1),
                                  .records = 1000,
                                  .processing_time = batch.report.processing_time,
                                  .lag = first_lag + (last_lag - first_lag) * i / 10});
    }
    status_.batches = {std::make_shared<BatchStatus>(batch)};
    return Judge(status_, status_.last_progress).sentence;
  }

  JobStatus status_{"job", Milliseconds(100), Milliseconds(200)};
};

TEST_F(VerdictTest, NamesWhatHoldsTheJobBack) {
  EXPECT_EQ(After({2, 2, 1}, 0, 100), "The job keeps up: batches take 3 ms of their 100 ms.");
  EXPECT_EQ(After({2, 2, 298}, 0, 0),
            "The job keeps up, but late: batches take 300 ms of their 100 ms, and most of the time "
            "goes to the sink.");
  EXPECT_EQ(After({90, 80, 10}, 9000, 5000),
            "The job is catching up, with 5000 records to go: most of the time goes to the input.");
  EXPECT_EQ(After({5, 90, 10}, 0, 5000),
            "The job is falling behind, with 5000 records to go: most of the time goes to the "
            "input, on topic t partition 1.");
  status_.now.capped = true;
  EXPECT_THAT(After({2, 2, 1}, 0, 5000), testing::EndsWith("its rate cap holds it back."));
  EXPECT_THAT(After({2, 2, 98}, 0, 5000), testing::EndsWith("the sink."));
}

TEST_F(VerdictTest, AStallComesBeforeOldBatches) {
  After({2, 2, 1}, 0, 0);
  EXPECT_THAT(Judge(status_, status_.last_progress + absl::Seconds(3)).sentence,
              testing::StartsWith("No batch has finished for 3.0 s"));
  status_.now.partitions[1] = {{"in", {"t", PartitionId(1)}}};
  EXPECT_EQ(Judge(status_, status_.last_progress).sentence,
            "Kafka gives no end offset for topic t partition 1.");
  BatchStatus& running = status_.now.running.emplace(*status_.batches.back());
  running.report = {.id = BatchId(7),
                    .time = {},
                    .scheduling_delay = {},
                    .processing_time = absl::Seconds(3),
                    .inputs = {}};
  running.tasks[2] = {.stage = 1, .executor = "h:1", .failures = 1, .error = "no route"};
  EXPECT_EQ(Judge(status_, status_.last_progress).sentence,
            "Batch 7 has been running for 3.0 s, held up in the sink on executor h:1: no route.");
  status_.now.executors.clear();
  EXPECT_EQ(Judge(status_, status_.last_progress).state, Verdict::State::kStalled);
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
