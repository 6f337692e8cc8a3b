#include "weir/counter.h"

#include <gmock/gmock.h>

#include "tests/api/pairs.h"

namespace weir {
namespace {

TEST(Counter, CountsEachBatchOnceThroughRetriesAndReplays) {
  const auto failed = std::make_shared<std::atomic<bool>>();
  TestJob job([=](Job& it) {
    const auto count = [](Counter counter) {
      return [counter](const Pair& row) {
        counter.Add(row.second);
        return true;
      };
    };
    PairsOf(it)
        .Filter(count(it.NewCounter("in")))
        .Filter([failed](const Pair&) {
          return failed->exchange(true) ? true : throw TaskError("once");
        })
        .RunningReduceByKey("sums", std::plus<>())
        .Filter(count(it.NewCounter("out")))
        .Print();
  });
  using Counts = std::map<std::string, int64_t>;
  Add(job, {{"a", 1}, {"a", 2}});
  EXPECT_EQ(job.RunBatch()->counters, (Counts{{"in", 3}, {"out", 3}}));
  ASSERT_THAT(job.KillExecutor(), IsOk());
  Add(job, {{"a", 4}});
  EXPECT_EQ(job.RunBatch()->counters, (Counts{{"in", 4}, {"out", 7}}));
  Add(job, {{"a", -1}});
  EXPECT_THAT(job.RunBatch(), FailsSaying("only goes up"));
}

TEST(Counter, NeedsItsOwnNameAndATask) {
  internal::Graph graph;
  Job job(&graph);
  EXPECT_THROW(job.NewCounter("a").Add(), TaskError);
  for (const char* name : {"a", "", "\xff"})
    EXPECT_THROW(job.NewCounter(name), std::invalid_argument);
}

}  // namespace
}  // namespace weir
