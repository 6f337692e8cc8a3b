#include "api/job.h"

#include "common/status.h"
#include "common/topology.h"
#include "tests/support.h"

namespace weir {
namespace {

absl::StatusOr<Topology> Build(const std::function<void(Job&)>& build, FlagValues flags = {}) {
  flags.insert({{"brokers", "127.0.0.1:1"}, {"topics", "a"}});
  WEIR_ASSIGN_OR_RETURN(const JobDefinition job, DefineJob(flags, build));
  return Topology::Create(job.graph, 8);
}

void Echo(Job& job) { job.Kafka().Write("out", ConsoleSink()); }

TEST(Job, CutsStagesAtShufflesAndDropsWhatLeadsNowhere) {
  const auto topology = Build([](Job& job) {
    const auto both = job.Kafka().Union(job.Kafka({.name = "other", .topics = {"b"}}));
    both.Repartition(3).Write("out", ConsoleSink());
    both.Repartition(5);
    job.Kafka({.name = "unused", .topics = {"c"}});
  });
  ASSERT_THAT(topology, IsOk());
  ASSERT_EQ(topology->stages().size(), 3);
  EXPECT_THAT(topology->stages()[2].parents, testing::ElementsAre(0, 1));
  EXPECT_EQ(topology->stages()[2].width, 3);
}

TEST(Job, RefusesMistakesWithTheRemedy) {
  EXPECT_THAT(Build([](Job& job) { job.Kafka(); }), FailsSaying("no output"));
  EXPECT_THAT(Build([](Job& job) { job.Kafka().Union(job.Kafka()).Print(); }),
              FailsSaying("two inputs are named 'kafka'"));
  EXPECT_THAT(Build([](Job& job) { job.Kafka().Write("../x", ConsoleSink()); }),
              FailsSaying("cannot name an output"));
  EXPECT_THAT(Build([](Job& job) { job.Kafka().Repartition(0); }), FailsSaying("1 to 1024"));
  EXPECT_THAT(Build([](Job& job) { job.Kafka().Union(job.Kafka({.name = "b"})).Print(); },
                    {{"group", "g"}}),
              FailsSaying("one topic under one group"));
  EXPECT_THAT(Build(Echo, {{"topics", "a b"}}), FailsSaying("separate topics with commas"));
  EXPECT_THAT(Build(Echo, {{"topic_pattern", "a.*"}}), FailsSaying("either --topics"));
  EXPECT_THAT(Build(Echo, {{"topics", ""}, {"topic_pattern", "*a"}}),
              FailsSaying("not a regular expression"));
  EXPECT_THAT(Build(Echo, {{"brokers", ""}}), FailsSaying("pass --brokers"));
  EXPECT_THAT(Build(Echo, {{"start_offsets", "b:0:0"}}), FailsSaying("which no input reads"));
}

}  // namespace
}  // namespace weir
