#include "driver/coordinator.h"

#include "api/cli/flags.h"
#include "driver/checkpoint/adopt.h"
#include "driver/options.h"
#include "tests/support.h"
#include "weir/weir.h"

namespace weir::driver {
namespace {

Topology WithState() {
  Graph graph;
  Job(&graph)
      .Kafka()
      .Map([](const Record&) { return std::pair(0, 0); })
      .RunningReduceByKey("state", std::plus<>())
      .Write("out", ConsoleSink());
  return *Topology::Create(graph, 8);
}

// A job with state, whose second executor has joined during its first batch.
class StartOverTest : public testing::Test {
 protected:
  StartOverTest() {
    Join(1);
    now_ += settings_.batch_interval;
    EXPECT_TRUE(Launches());
    Join(2);
    EXPECT_FALSE(Launches());
  }

  void Join(int id) {
    proto::Ready ready;
    ready.set_slots(1);
    coordinator_.OnExecutorJoined(ExecutorId(id), ready);
  }

  void Confirm(int id) {
    proto::ToDriver message;
    message.set_released(true);
    coordinator_.OnMessage(ExecutorId(id), message, now_);
  }

  // Carries out the commands, and says whether any launched a task.
  bool Launches() {
    bool launched = false;
    while (const std::optional<Command> next = coordinator_.Next(now_)) {
      if (std::holds_alternative<command::QueryInputs>(*next)) coordinator_.OnInputs({}, now_);
      if (std::holds_alternative<command::Append>(*next)) coordinator_.OnDurable();
      if (const auto* send = std::get_if<command::Send>(&*next))
        launched |= send->message.has_launch();
    }
    return launched;
  }

  const Settings settings_ = DefaultSettings();
  const Topology topology_ = WithState();
  const RateController controller_{settings_.batch_interval, 100};
  Coordinator coordinator_{CoordinatorOptions(settings_),
                           topology_,
                           controller_,
                           JobProgress(*Adopt(JobProgress(NewJob("job")), topology_)),
                           Epoch(1),
                           0};
  absl::Time now_ = absl::FromUnixSeconds(1'000'000);
};

TEST_F(StartOverTest, LaunchesOnceEveryExecutorHasConfirmed) {
  Confirm(2);
  EXPECT_FALSE(Launches());
  Confirm(1);
  EXPECT_TRUE(Launches());
}

TEST_F(StartOverTest, WaitsThreeSecondsAtMost) {
  EXPECT_EQ(coordinator_.wake_time(), now_ + absl::Seconds(3));
  now_ = coordinator_.wake_time();
  EXPECT_TRUE(Launches());
}

TEST_F(StartOverTest, DoesNotWaitForAnExecutorThatIsLost) {
  Confirm(2);
  coordinator_.OnExecutorLost(ExecutorId(1));
  EXPECT_TRUE(Launches());
}

// The second run of a job with state and a checkpoint.
class RestartTest : public testing::Test {
 protected:
  Coordinator Start() {
    settings_.checkpoint = "somewhere";
    return {CoordinatorOptions(settings_), topology_, controller_, JobProgress(head_), Epoch(2), 0};
  }

  // What it logs as it plans its first batch.
  std::string LogAt(absl::Time now) {
    Coordinator coordinator = Start();
    testing::internal::CaptureStderr();
    coordinator.OnInputs({}, now);
    return testing::internal::GetCapturedStderr();
  }

  Settings settings_ = DefaultSettings();
  const Topology topology_ = WithState();
  const RateController controller_{settings_.batch_interval, 100};
  proto::LogHead head_ = *Adopt(JobProgress(NewJob("job")), topology_);
};

TEST_F(RestartTest, FirstRemovesTheFilesOfASnapshotThatFailed) {
  (*head_.mutable_states())["state"].add_files()->set_name("state-1-1");
  const std::optional<Command> first = Start().Next(absl::UnixEpoch());
  const auto* trim = first ? std::get_if<command::TrimState>(&*first) : nullptr;
  ASSERT_NE(trim, nullptr);
  EXPECT_TRUE(trim->needed("state-1-1"));
  EXPECT_FALSE(trim->needed("state-1-2"));
  EXPECT_TRUE(trim->needed("state-2-1"));
}

TEST_F(RestartTest, WarnsIfItsClockIsBehindTheBatchClock) {
  const absl::Time last = absl::FromUnixSeconds(1'000'000);
  head_.set_clock_ms(absl::ToUnixMillis(last));
  EXPECT_THAT(LogAt(last - absl::Hours(2)), testing::HasSubstr("clock is 2h behind"));
  EXPECT_EQ(LogAt(last - absl::Seconds(1)), "");
}

}  // namespace
}  // namespace weir::driver
