#include "driver/http/monitor.h"

#include <gmock/gmock.h>

#include <functional>
#include <vector>

#include "driver/http/input_survey.h"
#include "driver/http/receiver_health.h"
#include "driver/http/verdict.h"

namespace weir::driver {
namespace {

absl::Time Second(double seconds) { return absl::UnixEpoch() + absl::Seconds(seconds); }

// Each trend that ten minutes of a job that reads 500 a second go through.
std::vector<Backlog::Trend> TrendsOf(const std::function<int64_t(int tenths)>& backlog_at) {
  Backlog backlog;
  std::vector<Backlog::Trend> trends;
  for (int tenths = 0; tenths < 6000; ++tenths) {
    backlog.Add(Second(tenths / 10.0), backlog_at(tenths), 500, {});
    if (trends.empty() || trends.back() != backlog.trend()) trends.push_back(backlog.trend());
  }
  return trends;
}

TEST(Backlog, ASteadyJobHasASteadyTrend) {
  using enum Backlog::Trend;
  using testing::ElementsAre;
  const auto jitter = [](int tenths) { return tenths * 7919 % 97; };
  EXPECT_THAT(TrendsOf([&](int t) { return 80'000 + jitter(t); }), ElementsAre(kSteady));
  EXPECT_THAT(TrendsOf([](int t) { return 80'000 - t % 17 * 50; }), ElementsAre(kSteady));
  EXPECT_THAT(TrendsOf([&](int t) { return 500 + jitter(t + 1) - 48; }), ElementsAre(kSteady));
  EXPECT_THAT(TrendsOf([&](int t) { return 80'000 - t * 10 + jitter(t); }),
              ElementsAre(kSteady, kShrinking));
  EXPECT_THAT(TrendsOf([&](int t) { return 80'000 - t * 5 / 2 + jitter(t); }),
              ElementsAre(kSteady, kShrinking));
  EXPECT_THAT(TrendsOf([](int t) { return t * 10; }), ElementsAre(kNone, kSteady, kGrowing));
  EXPECT_THAT(TrendsOf([](int t) { return t < 100 ? 0 : std::max(20'000 - t * 10, 0); }),
              ElementsAre(kNone, kSteady, kShrinking, kNone));
}

TEST(Timeline, AStallIsAGapAndNotAnAverage) {
  Timeline timeline;
  BatchReport report;
  report.records = 100;
  for (int i = 0; i < 5; ++i) {
    timeline.Add(report);
    timeline.End(Second(i), absl::Seconds(1), {.arrivals = Arrivals{Second(i), 80 * i}});
  }
  EXPECT_EQ(timeline.Rate(), 100);
  EXPECT_EQ(timeline.ArrivalRate(), 80);
  EXPECT_FALSE(timeline.End(Second(4.5), absl::Seconds(1), {}));
  EXPECT_TRUE(timeline.End(Second(7), absl::Seconds(1), {.running = BatchId(6), .stalled = true}));
  EXPECT_EQ(timeline.points().back().batch, BatchId(6));
  EXPECT_EQ(timeline.points().back().processing_time, std::nullopt);
  EXPECT_EQ(timeline.Rate(), 0);
  EXPECT_EQ(timeline.ArrivalRate(), std::nullopt);
}

TEST(Timeline, ARestIsPartOfTheAverage) {
  Timeline timeline;
  BatchReport report;
  report.records = 1000;
  timeline.Add(report);
  for (int i = 0; i < 5; ++i) timeline.End(Second(i), absl::Seconds(1), {});
  EXPECT_EQ(timeline.Rate(), 200);
}

TEST(BatchHistory, KeepsTheTellingTasksOfAFailedBatchThroughAFloodOfOthers) {
  BatchHistory history;
  BatchStatus failed{.tasks = std::vector<TaskReport>(500), .failures = 1};
  failed.report.id = BatchId(1);
  failed.tasks[321].failures = 1;
  history.Add(std::make_shared<BatchStatus>(failed));
  for (int id = 2; id < 5000; ++id) {
    BatchStatus batch{.slow = true, .late_example = "late"};
    batch.report.id = BatchId(id);
    history.Add(std::make_shared<BatchStatus>(batch));
  }
  ASSERT_EQ(history.All().size(), 1001);
  const BatchPointer kept = history.Notable().back();
  EXPECT_EQ(kept->report.id, BatchId(1));
  EXPECT_EQ(kept->tasks_left_off, 400);
  EXPECT_EQ(std::ranges::count(kept->tasks, 1, &TaskReport::failures), 1);
}

TEST(InputSurvey, AnEndStandsForTwoSecondsAndANewPartitionIsNoArrival) {
  InputSurvey survey;
  InputView view;
  const auto lag_at = [&](double seconds) {
    Overview overview;
    survey.Take(view, Second(seconds), JobProgress(), overview);
    return overview.lag;
  };
  PartitionView& partition = view[{"in", {"t", PartitionId(1)}}];
  partition.end = Offset(10);
  EXPECT_EQ(lag_at(0), 10);
  view[{"in", {"t", PartitionId(0)}}].end = Offset(1000);
  partition.end = Offset(30);
  EXPECT_EQ(lag_at(1), 1030);
  EXPECT_EQ(survey.arrivals()->offsets, 20);
  partition.end.reset();
  partition.silent = true;
  EXPECT_EQ(lag_at(3), 1030);
  EXPECT_EQ(lag_at(3.1), std::nullopt);
  EXPECT_FALSE(survey.arrivals().has_value());
}

TEST(ReceiverHealth, AnErrorStandsUntilARunOutlastsTheOneThatFailed) {
  ReceiverHealth health;
  const auto start = [&health](int64_t number, double seconds) {
    proto::ReceiverOrders orders;
    orders.add_runs()->set_number(number);
    health.OnOrders(orders, Second(seconds));
  };
  proto::ReceiverEnded ended;
  ended.set_run(1);
  ended.set_code(static_cast<int>(absl::StatusCode::kUnavailable));
  ended.set_error("timed out");
  start(1, 0);
  health.OnEnded(ended, Second(10));
  EXPECT_EQ(health.ErrorOf("", 0, Second(100)), "timed out");
  start(2, 100);
  EXPECT_EQ(health.ErrorOf("", 0, Second(119)), "timed out");
  EXPECT_EQ(health.ErrorOf("", 0, Second(120)), "");
}

TEST(Monitor, AStuckDriversFiguresExpire) {
  const Overview overview{.partitions = {{.id = {}, .end = Offset(5)}},
                          .executors = std::vector<ExecutorStatus>(1),
                          .lag = 5,
                          .expires = Second(6)};
  Monitor monitor("job", absl::Hours(1), 1);
  monitor.Update([&overview](JobStatus& status) {
    status.role = JobStatus::Role::kLeader;
    status.now = std::make_shared<Overview>(overview);
    status.rate = 100;
  });
  EXPECT_EQ(monitor.Status(Second(6)).now->lag, 5);
  const JobStatus later = monitor.Status(Second(7));
  EXPECT_EQ(later.now->lag, std::nullopt);
  EXPECT_EQ(later.now->partitions[0].lag(), std::nullopt);
  EXPECT_EQ(later.rate, std::nullopt);
  EXPECT_EQ(Judge(later, Second(7)).state, Verdict::State::kStalled);
}

TEST(Monitor, ACommitThatHangsOrFailsIsAStall) {
  Monitor monitor("job", absl::Hours(1), 1);
  monitor.Update([](JobStatus& status) {
    status.role = JobStatus::Role::kLeader;
    status.now = std::make_shared<Overview>(Overview{.executors = std::vector<ExecutorStatus>(1)});
  });
  const auto sentence = [&monitor](double at) {
    return Judge(monitor.Status(Second(at)), Second(at)).sentence;
  };
  const std::string well = sentence(0);
  monitor.OnStagedCommitBegins(Second(0));
  EXPECT_EQ(sentence(60), well);
  EXPECT_EQ(sentence(61), "An output has been committing its rows for 61.0 s.");
  monitor.OnStagedCommit(absl::UnavailableError("no catalog"));
  EXPECT_THAT(sentence(62), testing::HasSubstr("no catalog"));
  monitor.OnStagedCommit(absl::OkStatus());
  EXPECT_EQ(sentence(63), well);
}

TEST(Monitor, RatesDoNotOutliveWhatTheyRestOn) {
  Monitor monitor("job", absl::Hours(1), 1);
  monitor.Update([](JobStatus& status) { status.rate = status.arrival_rate = 100; });
  EXPECT_EQ(monitor.Status(Second(0)).arrival_rate, std::nullopt);  // The lag is unknown.
  EXPECT_EQ(monitor.Status(Second(0)).rate, 0);                     // There is no executor.
}

TEST(Monitor, RepeatsOfAFailurePushOutNoOther) {
  Monitor monitor("job", absl::Seconds(1), 1);
  monitor.AddFailure({Second(0), BatchId(1), "a", "first"});
  for (int i = 0; i < 1000; ++i) monitor.AddFailure({Second(i), BatchId(2), "a", "again"});
  const std::deque<Failure> failures = monitor.Status(Second(0)).failures;
  ASSERT_EQ(failures.size(), 2);
  EXPECT_EQ(failures.back().count, 1000);
}

}  // namespace
}  // namespace weir::driver
