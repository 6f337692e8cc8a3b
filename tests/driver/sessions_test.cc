// The driver's port, over real streams on loopback.

#include "driver/sessions.h"

#include <filesystem>

#include "tests/support.h"

namespace weir::driver {
namespace {

class SessionsTest : public testing::Test {
 protected:
  using Kind = ExecutorEvent::Kind;
  using Link = std::shared_ptr<rpc::DriverLink>;

  static rpc::Credentials Token(std::string token) {
    rpc::Credentials credentials;
    credentials.token = std::move(token);
    return credentials;
  }

  static Sessions::Terms Terms() {
    Sessions::Terms terms{"build", "graph", {}};
    terms.welcome.mutable_welcome();
    return terms;
  }

  // Leaves the driver's first message in `answer_`.
  Link Greet(const std::string& build = "build", const std::string& token = "token") {
    Link link;
    while (link == nullptr) link = rpc::DialDriver({"127.0.0.1", port_}, Token(token), kTimeout);
    proto::ToDriver message;
    message.mutable_hello()->set_build(build);
    link->Send(message);
    EXPECT_TRUE(link->Read(answer_));
    return link;
  }

  Link Join(const std::string& graph = "graph") {
    Link link = Greet();
    proto::ToDriver message;
    message.mutable_ready()->set_graph(graph);
    message.mutable_ready()->set_slots(1);
    link->Send(message);
    return link;
  }

  static void Report(rpc::DriverLink& link, int64_t attempt) {
    proto::ToDriver message;
    message.add_results()->set_attempt(attempt);
    link.Send(message);
  }

  SessionEvent Next() { return sessions_.Await(Now() + kTimeout).value(); }

  static constexpr absl::Duration kTimeout = absl::Minutes(5);
  Sessions sessions_{Token("token")};
  const int port_ = sessions_.Listen({"127.0.0.1", 0}, kTimeout, Terms()).value();
  proto::ToExecutor answer_;
};

TEST_F(SessionsTest, ServesManyExecutorsWithoutAThreadForEach) {
  const auto threads = [] {
    return std::ranges::distance(std::filesystem::directory_iterator("/proc/self/task"));
  };
  constexpr int kExecutors = 100;
  const auto before = threads();
  std::vector<Link> links;
  for (int i = 0; i < kExecutors; ++i) Report(*links.emplace_back(Join()), 1);
  std::map<ExecutorId, std::vector<Kind>> seen;
  const auto take = [&](int count) {
    for (int i = 0; i < count; ++i) {
      const ExecutorEvent event = Next().event.value();
      seen[event.executor].push_back(event.kind);
    }
  };
  take(2 * kExecutors);
  EXPECT_LT(threads() - before, kExecutors / 2);
  links.clear();
  take(kExecutors);
  EXPECT_THAT(seen, testing::Each(testing::Pair(
                        testing::_, std::vector{Kind::kJoined, Kind::kMessage, Kind::kLost})));
}

TEST_F(SessionsTest, SaysWhyItRefusesAndThenHangsUp) {
  const auto expect_refusal = [this](const Link& link, const char* reason) {
    EXPECT_THAT(answer_.refusal().reason(), testing::HasSubstr(reason));
    EXPECT_FALSE(link->Read(answer_));
  };
  expect_refusal(Greet("build", "wrong"), "--token_file");
  expect_refusal(Greet("wrong"), "another build");
  const Link link = Join("wrong");
  ASSERT_TRUE(link->Read(answer_));
  expect_refusal(link, "another graph");
  while (const auto next = sessions_.Await(absl::InfinitePast())) EXPECT_FALSE(next->event);
}

TEST_F(SessionsTest, HoldsAnExecutorBackWhileTheDriverIsBusyAndStillAdmitsOthers) {
  constexpr int kReports = 6000;
  const Link eager = Join();
  for (int attempt = 0; attempt < kReports; ++attempt) Report(*eager, attempt);
  const Link late = Join();
  Greet();  // By the time that this is answered, the server has read what was sent before.
  int reports = 0;
  int reports_before_join = kReports;
  for (int i = 0; i < kReports + 2; ++i) {
    const ExecutorEvent event = Next().event.value();
    if (event.kind == Kind::kJoined) reports_before_join = reports;
    if (event.kind == Kind::kMessage) {
      ASSERT_EQ(event.message.results(0).attempt(), reports++);
    }
  }
  EXPECT_LE(reports_before_join, 4096);
}

TEST_F(SessionsTest, DeliversInOrderAndDropsAnExecutorThatStopsReading) {
  const Link executor = Join();
  const std::shared_ptr<rpc::ExecutorLink> link = Next().link;
  proto::ToExecutor order;
  order.mutable_welcome()->add_flags(std::string(1000, '-'));
  const auto send = [&](int count) {
    for (int i = 0; i < count; ++i) {
      order.set_epoch(i);
      link->Send(order);
    }
  };
  send(100);
  for (int i = 0; i < 100; ++i) {
    ASSERT_TRUE(executor->Read(answer_));
    ASSERT_EQ(answer_.epoch(), i);
  }
  send(50'000);
  EXPECT_EQ(Next().event.value().kind, Kind::kLost);
}

TEST_F(SessionsTest, ClosingEndsEveryStreamAndLeavesItsLinkSafeToUse) {
  const Link joined = Join();
  const Link greeted = Greet();
  const std::shared_ptr<rpc::ExecutorLink> link = Next().link;
  sessions_.Close();
  EXPECT_FALSE(joined->Read(answer_));
  EXPECT_FALSE(greeted->Read(answer_));
  link->Send({});
  link->Cancel();
  bool ended = false;
  link->Read([&ended](const std::optional<proto::ToDriver>& message) { ended = !message; });
  EXPECT_TRUE(ended);
}

TEST_F(SessionsTest, FailsIfThePortIsTaken) {
  EXPECT_THAT(Sessions({}).Listen({"127.0.0.1", port_}, kTimeout, {}),
              FailsSaying("cannot listen"));
}

}  // namespace
}  // namespace weir::driver
