// What windows do that Spark's recordings and the models leave out.

#include "tests/api/pairs.h"

namespace weir {
namespace {

using absl::Milliseconds;
using absl::Seconds;
using testing::ElementsAre;
using testing::IsEmpty;
using Total = std::pair<std::string, Windowed<int64_t>>;

TEST(BatchWindow, AfterSkippedSlidesEmitsOnceAndLeavesNoRowOut) {
  const Output<Pair> out;
  TestJob job([=](Job& it) {
    out(PairsOf(it).ReduceByKeyAndWindow("w", {Seconds(4), Seconds(2)}, std::plus<>()));
  });
  EXPECT_THAT(out.After(job, {{"emitted", 1}}), IsEmpty());
  EXPECT_EQ(out.After(job), (Pairs{{"emitted", 1}}));
  EXPECT_THAT(out.After(job, {{"waiting", 1}}), IsEmpty());
  job.Crash();
  job.Skip(Seconds(61));  // To a tick between two slides.
  EXPECT_EQ(out.After(job, {{"backlog", 1}}), (Pairs{{"backlog", 1}, {"waiting", 1}}));
  EXPECT_EQ(out.After(job), (Pairs{{"backlog", 1}}));
}

TEST(BatchWindow, WithAnInverseKeepsAKeyWhoseValuesCancelOut) {
  const Output<Pair> out;
  TestJob job([=](Job& it) {
    out(PairsOf(it).ReduceByKeyAndWindow("w", {Seconds(2), Seconds(1)}, std::plus<>(),
                                         std::minus<>()));
  });
  EXPECT_EQ(out.After(job, {{"a", 5}}), (Pairs{{"a", 5}}));
  EXPECT_EQ(out.After(job, {{"a", -5}}), (Pairs{{"a", 0}}));
  EXPECT_EQ(out.After(job), (Pairs{{"a", -5}}));
  EXPECT_THAT(out.After(job), IsEmpty());
}

TEST(BatchWindow, IsCountedOnlyAtItsSlidesAndClosesAtAStopWithNoCheckpoint) {
  const Output<int64_t> out;
  TestJob job([=](Job& it) { out(it.Kafka().Window("w", {Seconds(2), Seconds(2)}).Count()); },
              {.checkpoint = false});
  EXPECT_THAT(out.After(job), IsEmpty());
  EXPECT_THAT(out.After(job), ElementsAre(0));
  EXPECT_THAT(out.After(job, {{"a", 1}, {"b", 1}}), IsEmpty());
  ASSERT_THAT(job.Stop(), IsOk());
  EXPECT_THAT(out.Take(), ElementsAre(2));
}

TEST(BatchWindow, WithAnInverseDoesNotRepeatWhatAStopHasClosed) {
  const Output<int64_t> out;
  TestJob job([=](Job& it) { out(it.Kafka().CountByWindow("w", {Seconds(3), Seconds(3)})); },
              {.flags = {"--close_windows"}});
  EXPECT_THAT(out.After(job, {{"a", 1}, {"b", 1}}), IsEmpty());
  ASSERT_THAT(job.Stop(), IsOk());
  EXPECT_THAT(out.Take(), ElementsAre(2));
  EXPECT_THAT(out.After(job, {{"c", 1}}), IsEmpty());
  EXPECT_THAT(out.After(job), ElementsAre(1));
}

TEST(Windows, RefuseWhatCannotWork) {
  const auto outcome = [](const std::function<void(Stream<Pair>)>& use) {
    return TestJob([&](Job& it) { use(PairsOf(it)); }).RunBatch();
  };
  EXPECT_THAT(outcome([](auto in) { in.Window("w", {Milliseconds(1500), Seconds(1)}).Print(); }),
              FailsSaying("multiples of --batch_interval"));
  EXPECT_THAT(outcome([](auto in) { in.Window("w", {Seconds(2), {}}).Print(); }),
              FailsSaying("slide is 0"));
  EXPECT_THAT(outcome([](auto in) { in.Window("w", {Seconds(2), Seconds(2)}).Union(in).Print(); }),
              FailsSaying("the same slide"));
  EXPECT_THAT(outcome([](auto in) { in.Window("", {Seconds(1), Seconds(1)}).Print(); }),
              FailsSaying("cannot name"));
  EXPECT_THAT(outcome([](auto in) { in.DeduplicateByKey("d", Seconds(1)).Print(); }),
              FailsSaying("call WithEventTime before it"));
  EXPECT_THAT(outcome([](auto in) { in.Repartition(2).WithEventTime(&Pair::second).Print(); }),
              FailsSaying("before any shuffle"));
}

// Counts each key's rows in windows of 10 ms. A row's number is its time.
class EventTimeTest : public testing::Test {
 protected:
  std::function<void(Job&)> Counting() {
    return [this](Job& job) {
      const auto timed = PairsOf(job).WithEventTime(&Pair::second, {.idle_after = Seconds(3)});
      late_(timed.Late(), "late");
      out_(timed.MapValues([](int64_t) { return int64_t{1}; })
               .ReduceByEventTime("w", Tumbling{Milliseconds(10)}, std::plus<>()));
    };
  }

  const Output<Total> out_;
  const Output<Pair> late_;
};

TEST_F(EventTimeTest, LateRowsAreCountedAndSetAside) {
  TestJob job(Counting());
  EXPECT_THAT(out_.After(job, {{"a", 1}, {"a", 12}}), IsEmpty());
  EXPECT_THAT(out_.After(job, {{"a", 2}}), ElementsAre(Total("a", {0, 10, 2})));
  job.Crash();
  Add(job, {{"a", 3}, {"a", 12}});
  const absl::StatusOr<BatchReport> report = job.RunBatch();
  ASSERT_THAT(report, IsOk());
  EXPECT_EQ(report->late_rows, 1);
  EXPECT_EQ(report->watermark, absl::FromUnixMillis(12));
  EXPECT_EQ(late_.Take(), (Pairs{{"a", 3}}));
}

TEST_F(EventTimeTest, AnIdlePartitionBlocksNothing) {
  TestJob job(Counting(), {.partitions = 3});  // The last is never written.
  job.Add({.value = "0", .key = "quiet", .partition = 1});
  for (int64_t time : {20, 21, 22, 23}) EXPECT_THAT(out_.After(job, {{"a", time}}), IsEmpty());
  EXPECT_THAT(out_.After(job, {{"a", 24}}), ElementsAre(Total("quiet", {0, 10, 1})));
}

TEST_F(EventTimeTest, APartitionWithABacklogIsNotIdleHoweverLongTheJobWasDown) {
  TestJob job(Counting(), {.partitions = 2, .flags = {"--max_rate_per_partition=1"}});
  EXPECT_THAT(out_.After(job), IsEmpty());
  ASSERT_THAT(job.Stop(), IsOk());
  job.Skip(absl::Hours(1));
  Add(job, {{"fast", 100}});
  for (int time = 0; time < 10; ++time)
    job.Add({.value = std::to_string(time), .key = "slow", .partition = 1});
  job.Add({.value = "100", .key = "slow", .partition = 1});
  for (int batch = 0; batch < 12; ++batch) ASSERT_THAT(job.RunBatch(), IsOk());
  EXPECT_THAT(out_.Take(), ElementsAre(Total("slow", {0, 10, 10})));
  EXPECT_THAT(late_.Take(), IsEmpty());
}

TEST_F(EventTimeTest, APartitionIsNotIdleInTheBatchThatEndsItsSilence) {
  TestJob job(Counting(), {.partitions = 2});
  const auto add_slow = [&job](const char* time) {
    job.Add({.value = time, .key = "slow", .partition = 1});
  };
  add_slow("1");
  out_.After(job, {{"fast", 100}});
  job.Crash();
  job.Skip(absl::Hours(1));
  out_.After(job, {{"fast", 101}});
  for (const char* time : {"2", "3"}) {
    add_slow(time);
    out_.After(job);
  }
  EXPECT_THAT(late_.Take(), IsEmpty());
}

TEST_F(EventTimeTest, OneWrongClockMakesNothingLate) {
  TestJob job(Counting());
  out_.After(job, {{"a", 1}, {"wrong", std::numeric_limits<int64_t>::max()}});
  out_.After(job);
  out_.After(job, {{"a", 2}, {"a", 10}});
  EXPECT_THAT(out_.After(job), ElementsAre(Total("a", {0, 10, 2})));
}

TEST_F(EventTimeTest, AStopEmitsWhatTheWatermarkAllowsAndKeepsTheRestUnlessTold) {
  TestJob job(Counting());
  out_.After(job, {{"a", 1}, {"a", 11}});
  ASSERT_THAT(job.Stop(), IsOk());
  EXPECT_THAT(out_.Take(), ElementsAre(Total("a", {0, 10, 1})));
  job.Deploy(Counting(), {.flags = {"--close_windows"}});
  EXPECT_THAT(out_.After(job, {{"a", 12}}), IsEmpty());
  ASSERT_THAT(job.Stop(), IsOk());
  EXPECT_THAT(out_.Take(), ElementsAre(Total("a", {10, 20, 2})));
  out_.After(job, {{"a", 25}});
  EXPECT_THAT(late_.Take(), IsEmpty());
}

}  // namespace
}  // namespace weir
