#include <algorithm>
#include <cmath>
#include <fstream>
#include <functional>
#include <nlohmann/json.hpp>
#include <numeric>

#include "driver/batch_clock.h"
#include "driver/rate/pid_estimator.h"
#include "driver/rate/rate_controller.h"
#include "driver/rate/share.h"
#include "tests/support.h"

namespace weir::driver {
namespace {

using ::absl::Microseconds;
using ::absl::Milliseconds;
using ::testing::ElementsAre;

TEST(SparkVectors, PidEstimatorGivesTheSameDoubles) {
  std::ifstream file(EnvironmentOr("WEIR_VECTORS", WEIR_TEST_DIR "/vectors") + "/pid.jsonl");
  int steps = 0;
  for (std::string line; std::getline(file, line);) {
    const auto vector = nlohmann::json::parse(line);
    const auto& params = vector["params"];
    PidEstimator estimator({params["batch_interval_ms"], params["proportional"], params["integral"],
                            params["derivative"], params["min_rate"]});
    for (const auto& step : vector["steps"]) {
      std::optional<double> expected;
      if (!step["rate"].is_null()) expected = step["rate"].get<double>();
      ASSERT_EQ(estimator.Update({step["time_ms"], step["elements"], step["processing_ms"],
                                  step["scheduling_ms"]}),
                expected)
          << vector["id"] << " at " << step;
      ++steps;
    }
  }
  EXPECT_GT(steps, 0);
}

// A job whose batches take `fixed + each * records + noise()`, on the real batch clock.
struct Model {
  absl::Duration interval = Milliseconds(100);
  absl::Duration fixed;
  absl::Duration each;
  std::function<absl::Duration()> noise = absl::ZeroDuration;
  absl::Duration write_time;  // Of its plan, to a bucket.
  RateController controller{interval, 1000};
  BatchClock clock{interval};
  absl::Time now = absl::FromUnixSeconds(1'800'000'000);

  absl::Duration RunOne(int64_t records) {
    now = std::max(now, clock.next());
    BatchReport report;
    report.time = clock.Take(now);
    now += write_time;
    report.scheduling_delay = now - report.time;
    report.processing_time = fixed + each * records + noise();
    report.inputs = {{.range = {{}, Offset(0), Offset(records)}}};
    now += report.processing_time;
    controller.OnBatchCompleted(report, write_time);
    return report.processing_time;
  }

  // Returns how long the last of them took.
  absl::Duration Run(int batches, int64_t backlog = int64_t{1} << 60) {
    absl::Duration time;
    for (int i = 0; i < batches; ++i) time = RunOne(std::min(backlog, controller.allowance()));
    return time;
  }

  // Returns how many batches that took, and gives up at 200.
  int Drain(int64_t backlog) {
    int batches = 0;
    for (; backlog > 0 && batches < 200; ++batches) {
      const int64_t records = std::min(backlog, controller.allowance());
      RunOne(records);
      backlog -= records;
    }
    return batches;
  }

  // The same in receiver mode, where a batch has what came at the allowed rate during the last.
  int DrainThroughReceivers(int64_t backlog) {
    int batches = 0;
    for (int64_t waiting = controller.allowance(); backlog > 0 && batches < 200; ++batches) {
      const int64_t records = std::min(waiting, controller.burst_allowance());
      const double rate = static_cast<double>(controller.allowance()) /
                          absl::ToDoubleSeconds(controller.period()) / (waiting > records ? 4 : 1);
      const absl::Duration time = std::max(interval, RunOne(records));
      waiting += std::llround(rate * absl::ToDoubleSeconds(time)) - records;
      backlog -= records;
    }
    return batches;
  }

  // The time that the records of so many batches take, on average.
  absl::Duration MeanRecordTime(int batches) {
    absl::Duration sum;
    for (int i = 0; i < batches; ++i) {
      sum += each * controller.allowance();
      Run(1);
    }
    return sum / batches;
  }

  void ExpectSteady(double least_ms, double most_ms) {
    for (int i = 0; i < 200; ++i) {
      const double ms = absl::ToDoubleMilliseconds(Run(1));
      ASSERT_GE(ms, least_ms);
      ASSERT_LE(ms, most_ms);
    }
  }
};

TEST(RateController, RampsUpFromABoundedFirstBatchInThreeSteps) {
  Model model{.fixed = Milliseconds(2), .each = absl::Nanoseconds(50)};
  EXPECT_EQ(model.controller.allowance(), 1000);
  model.Run(3);
  model.ExpectSteady(90, 101);
}

TEST(RateController, LengthensBatchesWhosePlansAreSlowToWrite) {
  for (const auto& [write_ms, batch_ms] : {std::pair{30, 300}, {5000, 1000}}) {
    Model model{.each = Microseconds(1), .write_time = Milliseconds(write_ms)};
    model.Run(4);
    model.ExpectSteady(0.9 * batch_ms, 1.01 * batch_ms);
    model.write_time = absl::ZeroDuration();
    model.Run(20);
    model.ExpectSteady(75, 101);
  }
}

TEST(RateController, BacksOffAtOnceForASlowOperator) {
  Model model{.fixed = Milliseconds(2), .each = Milliseconds(1)};
  model.Run(3);
  model.ExpectSteady(78, 105);
}

TEST(RateController, RecoversFromAStallWithoutOvershoot) {
  Model model{.fixed = Milliseconds(10), .each = Microseconds(10)};
  model.Run(20);
  model.fixed += Milliseconds(1000);
  model.Run(1);
  model.fixed -= Milliseconds(1000);
  for (int i = 0; i < 4; ++i) EXPECT_LE(model.Run(1), Milliseconds(101));
  model.ExpectSteady(78, 101);
}

TEST(RateController, DoesNotStarveWhenTheFixedCostExceedsTheInterval) {
  Model model{.fixed = Milliseconds(300), .each = Microseconds(10)};
  model.Run(15);
  model.ExpectSteady(400, 620);
  model.fixed = Milliseconds(5);
  model.Run(10);
  model.ExpectSteady(78, 105);
}

TEST(RateController, DoesNotStarveWhenEachLaneOfASinkHasAFixedCost) {
  const auto records_a_batch = [](int64_t known_lanes) {
    RateController controller(Milliseconds(10), 1, known_lanes);
    BatchReport report{.time = absl::UnixEpoch()};
    for (int i = 0; i < 40; ++i) {
      const int64_t records = controller.allowance();
      report.time += report.processing_time;
      report.processing_time =
          Milliseconds(8) * std::min<int64_t>(records, 8) + Microseconds(10) * records;
      report.inputs = {{.range = {{}, Offset(0), Offset(records)}}};
      controller.OnBatchCompleted(report);
    }
    return controller.allowance();
  };
  EXPECT_LT(records_a_batch(1), 8);
  EXPECT_GT(records_a_batch(8), 3000);
}

// A record comes each millisecond, and a batch costs about the same whatever its size.
TEST(RateController, JitterDoesNotHoldBackALightLoad) {
  std::mt19937_64 random(Seed());
  for (const int interval_ms : {10, 25}) {
    Model model{.interval = Milliseconds(interval_ms)};
    const absl::Time start = model.now;
    int64_t taken = 0;
    for (int i = 0; i < 2000; ++i) {
      model.fixed = Microseconds(15'000 + random() % 12'000) * (i % 50 == 49 ? 2 : 1);
      const int64_t waiting =
          (std::max(model.now, model.clock.next()) - start) / Milliseconds(1) - taken;
      ASSERT_TRUE(i < 1000 || waiting <= model.controller.allowance()) << interval_ms << " " << i;
      taken += std::min(waiting, model.controller.allowance());
      model.Run(1, waiting);
    }
  }
}

TEST(RateController, ALightLoadThatTurnsSlowIsCutBack) {
  Model model{.fixed = Milliseconds(2), .each = Microseconds(1)};
  model.Run(10);
  model.each = Milliseconds(1);
  model.Run(1, 400);
  EXPECT_LE(model.Run(1, 400), Milliseconds(205));
  EXPECT_LE(model.Run(1, 400), Milliseconds(105));
}

TEST(RateController, WorksBelowAMillisecond) {
  Model model{
      .interval = Milliseconds(1), .fixed = Microseconds(100), .each = absl::Nanoseconds(20)};
  model.Run(5);
  model.ExpectSteady(0.78, 1.01);
}

TEST(RateController, StillMovesWhenOneRecordOutlastsTheInterval) {
  Model model{.each = absl::Seconds(1)};
  model.Run(2);
  model.ExpectSteady(1000, 2000);
}

TEST(RateController, SlowRecordsComeAtMostTwoToALane) {
  Model model{.each = absl::Seconds(1), .controller{Milliseconds(100), 1000, /*sink_lanes=*/8}};
  model.Run(1);
  model.ExpectSteady(1000, 16'000);
}

TEST(RateController, EmptyAndSmallBatchesLeaveTheEstimateAlone) {
  Model model{.fixed = Milliseconds(2), .each = Microseconds(1)};
  model.Run(10);
  const int64_t before = model.controller.allowance();
  model.Run(20, 0);
  model.Run(20, 3);
  EXPECT_EQ(model.controller.allowance(), before);
}

TEST(RateController, TheBudgetStaysWithinTheLongestBatch) {
  const absl::Duration longest = absl::Seconds(5);
  const absl::Duration minute = absl::Minutes(1);
  Model slow_ticks{.interval = minute,
                   .fixed = Milliseconds(10),
                   .each = Microseconds(100),
                   .controller{minute, 1000, 1, longest}};
  slow_ticks.Run(3);
  slow_ticks.ExpectSteady(4500, 5001);
  EXPECT_EQ(slow_ticks.controller.budget(), longest);
  EXPECT_EQ(slow_ticks.controller.period(), minute);
  EXPECT_EQ(slow_ticks.controller.burst_allowance(), slow_ticks.controller.allowance());

  Model slow_commits{.fixed = absl::Seconds(3),
                     .each = Microseconds(100),
                     .controller{Milliseconds(100), 1000, 1, longest}};
  slow_commits.Run(20);
  slow_commits.ExpectSteady(4000, 5001);
}

TEST(RateController, DoesNotStarveWhenTheFixedCostExceedsTheLongestBatch) {
  const absl::Duration longest = absl::Seconds(4);
  Model model{.fixed = absl::Seconds(5),
              .each = Microseconds(100),
              .controller{Milliseconds(100), 1000, 1, longest}};
  model.Run(30);
  EXPECT_EQ(model.controller.budget(), longest);
  EXPECT_GT(model.MeanRecordTime(200), longest / 10);
  model.ExpectSteady(5000, 6001);
}

TEST(RateController, ReceiversSpeedUpWhenTheFixedCostExceedsTheInterval) {
  EXPECT_LE(Model{.fixed = Milliseconds(550)}.DrainThroughReceivers(200'000),
            2 * Model{.fixed = Milliseconds(550)}.Drain(200'000));
}

// Commit times that have nothing to do with a batch's size, and are about 0.55 s on average.
struct CommitTimes {
  const char* name;
  double (*seconds)(double uniform);  // Of a number drawn evenly from 0 to 1.
};

constexpr CommitTimes kEven = {"Even", [](double u) { return 0.2 + 0.7 * u; }};
constexpr CommitTimes kTwoKinds = {"TwoKinds", [](double u) { return u < 0.5 ? 0.2 : 0.9; }};
constexpr CommitTimes kStalls = {"Stalls", [](double u) { return u < 0.9 ? 0.2 : 3.7; }};
constexpr CommitTimes kLongTail = {
    "LongTail", [](double u) { return std::min(30.0, 0.2 / std::pow(1 - u, 2.0 / 3)); }};

// Any one run may be unlucky, so this returns what `share` of them stay at or below.
template <typename Measure>
auto Quantile(double share, int runs, const CommitTimes& times, Measure measure) {
  std::mt19937_64 random(Seed());
  const auto run = [&] {
    Model model{.noise = [&] {
      return absl::Seconds(times.seconds(std::uniform_real_distribution()(random)));
    }};
    return measure(model);
  };
  std::vector<decltype(run())> results(runs);
  std::ranges::generate(results, run);
  std::ranges::sort(results);
  return results[static_cast<size_t>(share * (runs - 1))];
}

TEST(RateController, ABacklogDrainsUnderNoisyCommitsWithinTwiceTheSteadyTime) {
  const auto drain_time = [](Model& model) {
    const absl::Time start = model.now;
    model.Drain(200'000);
    return model.now - start;
  };
  Model steady{.fixed = Milliseconds(550)};
  EXPECT_LE(Quantile(0.99, 2000, kEven, drain_time), 2 * drain_time(steady));
}

class NoisyCommits : public testing::TestWithParam<CommitTimes> {};

INSTANTIATE_TEST_SUITE_P(RateController, NoisyCommits,
                         testing::Values(kEven, kTwoKinds, kStalls, kLongTail),
                         [](const auto& it) { return it.param.name; });

// In batches, since with a long tail the time is mostly that of the longest commit.
TEST_P(NoisyCommits, ABacklogTakesAtMostTwiceTheBatches) {
  const Model steady{.fixed = Milliseconds(550)};
  EXPECT_LE(Quantile(0.9, 300, GetParam(), [](Model& it) { return it.Drain(200'000); }),
            2 * Model(steady).Drain(200'000));
  EXPECT_LE(
      Quantile(0.9, 300, GetParam(), [](Model& it) { return it.DrainThroughReceivers(200'000); }),
      2 * Model(steady).DrainThroughReceivers(200'000));
}

// With steady commits of 0.55 s, records get as long again. The quickest here take 0.2 s.
TEST_P(NoisyCommits, RecordsThatCostTimeAreNeitherStarvedNorUnbounded) {
  const auto record_time = [](Model& model) {
    model.each = Microseconds(100);
    model.Run(20);
    return model.MeanRecordTime(40);
  };
  EXPECT_GT(Quantile(0.1, 60, GetParam(), record_time), Milliseconds(50));
  EXPECT_LT(Quantile(0.8, 60, GetParam(), record_time), absl::Seconds(4));
}

TEST_P(NoisyCommits, AJobThatGetsSlowerIsStillThrottled) {
  const auto growth = [](Model& model) {
    model.each = Microseconds(100);
    model.Run(30);
    model.each *= 50;
    model.Run(4);
    return model.MeanRecordTime(16);
  };
  EXPECT_LT(Quantile(0.8, 60, GetParam(), growth), absl::Seconds(5));
}

TEST(RateController, NoiseDoesNotLengthenTheBatchesOfAJobWithNoFixedCost) {
  std::mt19937_64 random(Seed());
  Model model{.fixed = Milliseconds(2)};
  absl::Duration sum;
  for (int i = 0; i < 2000; ++i) {
    model.each = absl::Nanoseconds(7000 + random() % 6000);
    sum += model.Run(1);
  }
  EXPECT_LT(sum / 2000, 1.1 * model.interval);
}

TEST(ShareByLag, FollowsLagAndHandsOnWhatACapLeaves) {
  EXPECT_THAT(ShareByLag({{{9000, 9000}, {1000, 1000}, {0, 0}}}, 102, 0), ElementsAre(91, 11, 0));
  EXPECT_THAT(ShareByLag({{{9000, 20}, {1000, 1000}}}, 100, 0), ElementsAre(20, 80));
}

TEST(ShareByLag, SpendsAllThatItCanAndNoMore) {
  std::mt19937_64 random(Seed());
  for (int round = 0; round < 5000; ++round) {
    std::vector<Demand> demands(random() % 12);
    int64_t wanted = 0;
    for (Demand& demand : demands) {
      demand.lag = static_cast<int64_t>(random() % (uint64_t{1} << random() % 30));
      demand.limit = std::min(demand.lag, static_cast<int64_t>(random() % 5000));
      wanted += demand.limit;
    }
    const auto total = static_cast<int64_t>(random() % (uint64_t{1} << random() % 20));
    const std::vector<int64_t> shares = ShareByLag(demands, total, random() % 100);
    for (size_t i = 0; i < shares.size(); ++i) ASSERT_LE(shares[i], demands[i].limit);
    const int64_t spent = std::accumulate(shares.begin(), shares.end(), int64_t{0});
    ASSERT_LE(spent, total);
    ASSERT_GE(spent, std::min(total, wanted) - std::ssize(demands));  // Rounding.
  }
}

}  // namespace
}  // namespace weir::driver
