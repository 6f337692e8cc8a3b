#include "proto/checkpoint.pb.h"
#include "tests/api/pairs.h"
#include "weir/json.h"

namespace weir {
namespace {

using namespace std::string_literals;  // NOLINT(google-build-using-namespace)

TestOptions Skipping() { return {.flags = {"--on_bad_record=skip", "--max_record_mb=1"}}; }

TEST(BadRecords, AreSkippedAndCountedOnceThroughAReplay) {
  const Output<Pair> out;
  int64_t bad_records = 0;
  const auto build = [&](Job& it) {
    out(PairsOf(it).RunningReduceByKey("sums", std::plus<>()));
    it.OnBatchCompleted([&](const BatchReport& report) { bad_records += report.bad_records; });
  };
  TestJob job(build);
  for (const std::string& value : {"1"s, "one"s, "2"s + std::string(1 << 20, ' '), "4"s}) {
    job.Add({.value = value, .key = "a"});
  }
  EXPECT_THAT(job.RunBatch(), FailsSaying("partition 0 offset 1"));
  job.Deploy(build, Skipping());
  ASSERT_THAT(job.RunBatch(), IsOk());
  EXPECT_EQ(bad_records, 2);
  EXPECT_EQ(out.Take(), (Pairs{{"a", 5}}));
  job.Crash();
  Add(job, {{"a", 10}});
  ASSERT_THAT(job.RunBatch(), IsOk());
  EXPECT_EQ(bad_records, 2);
  EXPECT_EQ(out.Take(), (Pairs{{"a", 15}}));
}

TEST(BadRecords, AreNotBlamedForWhatIsNotTheirFault) {
  const auto outcome = [](const std::function<void(Stream<Pair>)>& use) {
    TestJob job([&](Job& it) { use(PairsOf(it)); }, Skipping());
    Add(job, {{"a", 1}, {"a", 2}});
    return job.RunBatch();
  };
  const auto fail = [](auto&&...) -> int64_t { throw std::runtime_error("no good"); };
  for (const auto& use : std::vector<std::function<void(Stream<Pair>)>>{
           [](auto in) {
             in.Filter([](const Pair&) -> bool { throw TaskError("no good"); }).Print();
           },
           [&](auto in) { in.ReduceByKey(fail).Print(); },
           [&](auto in) { in.Map(&Pair::second).Reduce(fail).Print(); },
           [&](auto in) { in.Repartition(2).Map(fail).Print(); },
           [&](auto in) {
             in.Map([table = Lookup<int64_t>(fail)](const Pair&) { return *table; }).Print();
           }}) {
    EXPECT_THAT(outcome(use), FailsSaying("no good"));
  }
}

TEST(BadRecords, NeedATopicThatTheJobDoesNotRead) {
  const auto outcome = [](std::vector<std::string> flags) {
    return TestJob([](Job& it) { it.Kafka().Print(); }, {.flags = std::move(flags)}).RunBatch();
  };
  EXPECT_THAT(outcome({"--on_bad_record=dead_letter"}), FailsSaying("--dead_letter_topic"));
  EXPECT_THAT(outcome({"--dead_letter_topic=d"}), FailsSaying("--on_bad_record"));
  EXPECT_THAT(outcome({"--on_bad_record=dead_letter", "--topics=d", "--dead_letter_topic=d"}),
              FailsSaying("its own dead letters"));
}

TEST(Json, TakesConfluentsFramingAndKeepsDocumentsApart) {
  const Json plain(R"({"name":"a"})");
  const Json framed("\0\0\0\0\7"s + R"({"name":"b"})");
  EXPECT_EQ(std::string_view(plain["name"]), "a");
  EXPECT_EQ(std::string_view(framed["name"]), "b");
  EXPECT_THROW(std::ignore = int64_t{plain["name"]}, std::exception);
  for (const std::string& bytes : {""s, "{"s, "\0\0"s, "\"\xff\""s}) {
    EXPECT_THROW(Json{bytes}, std::invalid_argument);
  }
  EXPECT_THAT([] { Json{std::string_view()}; },
              testing::ThrowsMessage<std::invalid_argument>(testing::HasSubstr("tombstone")));
}

TEST(ParseProtobuf, TakesConfluentsFraming) {
  // With no frame, with the short form for the first message, and with the indexes 1, 0.
  for (const std::string& frame : {""s, "\0\0\0\0\7\0"s, "\0\0\0\0\7\4\2\0"s}) {
    EXPECT_EQ(ParseProtobuf<proto::BlockId>(frame + "\x10\x2a").run(), 42);
  }
  EXPECT_EQ(ParseProtobuf<proto::BlockId>("").run(), 0);
  for (const std::string& bytes : {"\x10"s, "\0\0\0"s, "\0\0\0\0\7\4\2"s}) {
    EXPECT_THROW(ParseProtobuf<proto::BlockId>(bytes), std::invalid_argument);
  }
  EXPECT_THROW(ParseProtobuf<proto::BlockId>({}), std::invalid_argument);
}

}  // namespace
}  // namespace weir
