#include "driver/input/input_watcher.h"

#include "tests/support.h"

namespace weir::driver {
namespace {

const SourceId kWatched{"kafka", {"t", PartitionId(0)}};

// Like librdkafka, it learns no topic ids. With no `end`, it denies the topic.
class ClusterWithoutIds final : public kafka::Cluster {
 public:
  explicit ClusterWithoutIds(const std::optional<Offset>& end) : end_(end) {}

  absl::StatusOr<kafka::Metadata> Describe(const std::vector<std::string>& /*topics*/) override {
    kafka::TopicInfo topic;
    if (end_) {
      topic.partitions[PartitionId(0)] = {};
    } else {
      topic.status = absl::NotFoundError("unknown topic");
    }
    return kafka::Metadata{{"t", topic}};
  }

  kafka::OffsetAnswers ListOffsets(const kafka::Metadata& /*metadata*/,
                                   const std::vector<TopicPartition>& partitions,
                                   absl::Time time) override {
    kafka::OffsetAnswers answers;
    if (!end_) return {{}, absl::UnavailableError("unknown partition")};
    for (const auto& source : partitions) {
      answers.offsets[source] = time == kEarliest ? Offset(0) : *end_;
    }
    return answers;
  }

 private:
  const std::optional<Offset>& end_;
};

// The driver has seen the topic empty, then missing, and is about to see it with records.
class ReturningTopicTest : public testing::Test {
 protected:
  void SetUp() override {
    options_.name = "kafka";
    options_.topics = {"t"};
    settings_.outage_limit = absl::Hours(1);
    ASSERT_THAT(watcher_.Start({}, nullptr), IsOk());
    ASSERT_THAT(Poll({}), IsOk());
    end_.reset();
    ASSERT_THAT(Poll({}), IsOk());
    end_ = Offset(8);
  }

  absl::Status Poll(const proto::Snapshot& state) { return watcher_.Poll(JobState(state), view_); }

  static proto::Snapshot CommittedFive() {
    proto::Snapshot state;
    proto::Position& position = *state.add_positions();
    *position.mutable_source() = SourceOf(kWatched);
    position.set_offset(5);
    return state;
  }

  KafkaOptions options_;
  Settings settings_;
  std::optional<Offset> end_ = Offset(0);
  InputWatcher watcher_{options_, settings_, std::make_unique<ClusterWithoutIds>(end_)};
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
  proto::Snapshot state;
  proto::Slice& slice = *state.add_received();
  *slice.mutable_source() = SourceOf(kWatched);
  slice.set_until(5);
  EXPECT_THAT(Poll(state), FailsSaying("deleted and created again"));
}

}  // namespace
}  // namespace weir::driver
