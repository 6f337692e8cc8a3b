#include "driver/input/input_watcher.h"

#include <atomic>
#include <climits>

#include "common/status.h"
#include "tests/support.h"

namespace weir::driver {
namespace {

const SourceId kWatched{"kafka", {"t", PartitionId(0)}};

struct FakeTopic {
  std::atomic<int64_t> end = 0;             // Negative while its leader denies the topic.
  std::atomic<int> descriptions = 0;        // In that time. The first denies it too.
  std::atomic<int> answers_left = INT_MAX;  // The leader holds back any more.
};

// Like librdkafka, it learns no topic ids.
class ClusterWithoutIds final : public kafka::Cluster {
 public:
  explicit ClusterWithoutIds(FakeTopic& topic) : topic_(topic) {}

  absl::StatusOr<kafka::Metadata> Describe(const std::vector<std::string>& /*topics*/) override {
    kafka::TopicInfo topic;
    if (topic_.end >= 0 || topic_.descriptions++ > 0) {
      topic.partitions[PartitionId(0)] = {Endpoint{"127.0.0.1", 1}};
    } else {
      topic.status = absl::NotFoundError("unknown topic");
    }
    return kafka::Metadata{{"t", topic}};
  }

  kafka::OffsetAnswers ListOffsets(const kafka::Metadata& /*metadata*/,
                                   const std::vector<TopicPartition>& partitions,
                                   absl::Time time) override {
    kafka::OffsetAnswers answers;
    if (partitions.empty()) return answers;
    topic_.answers_left.wait(0);
    --topic_.answers_left;
    const Offset end(topic_.end);
    if (end < Offset(0)) return {{}, absl::UnavailableError("unknown partition")};
    for (const auto& source : partitions) {
      answers.offsets[source] = time == kEarliest ? Offset(0) : end;
    }
    return answers;
  }

 private:
  FakeTopic& topic_;
};

TEST(InputWatcher, APollForDisplayLeavesASlowLeadersAnswerForTheBatch) {
  KafkaOptions options;
  options.name = "kafka";
  options.topics = {"t"};
  FakeTopic topic;
  InputWatcher watcher(
      options,
      {.batch_interval = {}, .discovery_interval = absl::Hours(1), .outage_limit = absl::Hours(1)},
      std::make_unique<ClusterWithoutIds>(topic));
  const auto poll = [&watcher](PollFor purpose) {
    InputView view;
    TopicCensus census;
    EXPECT_THAT(watcher.Poll(purpose, {}, view, census), IsOk());
    return view[kWatched].end;
  };
  const auto allow = [&topic](int answers) {
    topic.answers_left = answers;
    topic.answers_left.notify_all();
  };
  ASSERT_THAT(watcher.Start({}, nullptr), IsOk());
  ASSERT_EQ(poll(PollFor::kBatch), Offset(0));
  allow(0);
  EXPECT_EQ(poll(PollFor::kBatch), std::nullopt);
  topic.end = 8;
  allow(1);
  while (!poll(PollFor::kDisplay)) {
  }
  EXPECT_EQ(poll(PollFor::kBatch), Offset(8));
  EXPECT_EQ(poll(PollFor::kBatch), std::nullopt);
  allow(INT_MAX);
}

// The driver has seen the topic empty, then missing, and is about to see it with records.
class ReturningTopicTest : public testing::Test {
 protected:
  void SetUp() override {
    options_.name = "kafka";
    options_.topics = {"t"};
    ASSERT_THAT(watcher_.Start({}, nullptr), IsOk());
    ASSERT_THAT(Poll({}), IsOk());
    topic_.end = -1;
    // The second description is asked for only once the first has been taken in.
    for (TopicCensus census; topic_.descriptions < 2;) {
      ASSERT_THAT(watcher_.Poll(PollFor::kBatch, {}, view_, census), IsOk());
    }
    topic_.end = 8;
  }

  // Until the leader has answered, which it is not asked to right after a failure.
  absl::Status Poll(const proto::LogHead& state) {
    TopicCensus census;
    do {
      WEIR_RETURN_IF_ERROR(watcher_.Poll(PollFor::kBatch, JobProgress(state), view_, census));
    } while (view_[kWatched].silent);
    return absl::OkStatus();
  }

  static proto::LogHead CommittedFive() {
    proto::LogHead state;
    proto::Position& position = *state.add_positions();
    *position.mutable_source() = SourceOf(kWatched);
    position.set_offset(5);
    return state;
  }

  KafkaOptions options_;
  const WatchOptions watch_ = [] {
    WatchOptions patient;
    patient.outage_limit = absl::Hours(1);
    return patient;
  }();
  FakeTopic topic_;
  InputWatcher watcher_{options_, watch_, std::make_unique<ClusterWithoutIds>(topic_)};
  InputView view_;
};

TEST_F(ReturningTopicTest, IsReadIfNothingWasReadBefore) {
  EXPECT_THAT(Poll({}), IsOk());
  EXPECT_THAT(Poll(CommittedFive()), IsOk());
  EXPECT_EQ(view_[kWatched].end, Offset(8));
}

TEST_F(ReturningTopicTest, StopsTheJobIfABlockWasCommittedMeanwhile) {
  EXPECT_THAT(Poll(CommittedFive()), FailsSaying("deleted and created again"));
}

TEST_F(ReturningTopicTest, StopsTheJobIfABlockIsWaiting) {
  proto::LogHead state;
  proto::Slice& slice = *state.add_received();
  *slice.mutable_source() = SourceOf(kWatched);
  slice.set_until(5);
  EXPECT_THAT(Poll(state), FailsSaying("deleted and created again"));
}

}  // namespace
}  // namespace weir::driver
