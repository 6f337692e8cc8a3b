#include "driver/rate/executor_estimate.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "tests/support.h"

namespace weir::driver {
namespace {

// A job of one stage, a batch a second, and an autoscaler that obeys at once. A record takes 1 ms.
class ExecutorEstimateTest : public testing::Test {
 protected:
  void Run(double rate, int seconds) {
    for (int i = 0; i < seconds; ++i) {
      now_ += absl::Seconds(1);
      const double arrived = rate * Noise();
      const double share = std::max(hottest_, std::ceil(tasks_ / (executors_ * slots_)) / tasks_);
      const double read = std::min({backlog_ + arrived, 1000 / share, max_rate_.value_or(1e9)});
      backlog_ += arrived - read;
      const absl::Duration busy = absl::Milliseconds(read * Noise());
      const ExecutorEstimate::StageWork work{busy, busy * std::max(hottest_, 1 / tasks_),
                                             std::llround(tasks_)};
      estimate_.OnBatch(std::llround(read), {&work, 1}, now_);
      estimate_.Update({arrived, std::llround(backlog_), slots_, max_rate_}, now_);
      const int needed = estimate_.needed().value_or(executors_);
      if (needed != executors_) ++(needed > executors_ ? ups_ : downs_);
      executors_ = needed;
    }
  }

  double Noise() { return 1 + noise_ * std::uniform_real_distribution(-1.0, 1.0)(random_); }

  ExecutorEstimate estimate_{absl::Minutes(5)};
  std::mt19937_64 random_{Seed()};
  absl::Time now_;
  double tasks_ = 1000;
  double slots_ = 1;
  double hottest_ = 0;  // The share of the work in one partition.
  double noise_ = 0;
  std::optional<double> max_rate_;
  double backlog_ = 0;
  int executors_ = 1;
  int ups_ = 0;
  int downs_ = 0;
};

TEST_F(ExecutorEstimateTest, IsUnknownAtFirstAndOneForAnIdleJob) {
  Run(0, 30);
  EXPECT_EQ(estimate_.needed(), std::nullopt);
  Run(0, 1);
  EXPECT_EQ(estimate_.needed(), 1);
}

TEST_F(ExecutorEstimateTest, LeavesHeadroomAndCountsSlots) {
  executors_ = 5;
  slots_ = 4;
  Run(13'000, 60);
  EXPECT_EQ(executors_, 5);  // 13 busy slots are 65% of 20, and would be 81% of 16.
}

TEST_F(ExecutorEstimateTest, ClearsABacklogInTheSetTime) {
  backlog_ = 3e6;
  Run(1000, 30 + 300);
  EXPECT_EQ(backlog_, 0);
  EXPECT_THAT(executors_, testing::AllOf(testing::Ge(11), testing::Le(17)));
  Run(1000, 900);
  EXPECT_EQ(executors_, 2);
}

TEST_F(ExecutorEstimateTest, AsksForNoMoreThanTheJobCanUse) {
  tasks_ = 6;
  slots_ = 2;
  Run(50'000, 600);
  EXPECT_EQ(executors_, 3);
  tasks_ = 100;
  hottest_ = 0.5;
  Run(50'000, 900);
  EXPECT_EQ(executors_, 1);
  hottest_ = 0;
  max_rate_ = 5000;
  Run(50'000, 900);
  EXPECT_EQ(executors_, 4);
}

TEST_F(ExecutorEstimateTest, IgnoresAShortBurst) {
  Run(500, 100);
  Run(2000, 5);
  Run(500, 400);
  EXPECT_EQ(ups_, 0);
}

TEST_F(ExecutorEstimateTest, FollowsAFivefoldNoisyLoadInFewChanges) {
  noise_ = 0.5;
  for (const double rate : {500, 2000, 6500, 30'000}) {
    SCOPED_TRACE(rate);
    Run(rate, 1800);
    const int before = executors_;
    ups_ = downs_ = 0;
    Run(5 * rate, 1800);
    EXPECT_LT(backlog_, 5 * rate);
    EXPECT_LE(executors_, 2 * 5 * rate / 1000 + 1);
    Run(rate, 1800);
    EXPECT_NEAR(executors_, before, 1 + 0.25 * before);
    EXPECT_LE(ups_, 4);
    EXPECT_LE(downs_, 4);
  }
}

}  // namespace
}  // namespace weir::driver
