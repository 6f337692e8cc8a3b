#include "driver/scheduler/placement.h"

#include <ranges>
#include <tuple>

#include "tests/support.h"

namespace weir::driver {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;

class PlacementTest : public testing::Test {
 protected:
  void Join(int id, const std::string& name, const std::string& address) {
    proto::Ready& executor = executors_[ExecutorId(id)];
    executor.add_aliases(name);
    executor.add_aliases(address);
    executor.set_slots(1);
  }

  void Want(int tasks, const std::vector<std::string>& leader, bool lane = false) {
    for (int i = 0; i < tasks; ++i) {
      requests_.push_back({std::to_string(requests_.size()), leader, 100, lane});
    }
  }

  std::vector<int64_t> Place() {
    last_ = placement_.Place(0, requests_, executors_);
    std::vector<int64_t> ids;
    for (const Assignment& assignment : last_) ids.push_back(assignment.executor.value());
    return ids;
  }

  const std::vector<std::string> by_name_ = {"b", "10.0.0.99"};
  const std::vector<std::string> by_address_ = {"kafka-3", "10.0.0.3"};
  const std::vector<std::string> elsewhere_ = {"far"};
  Placement placement_{absl::Milliseconds(25)};
  Executors executors_;
  std::vector<PlacementRequest> requests_;
  std::vector<Assignment> last_;
};

TEST_F(PlacementTest, PrefersTheLeadersHostAndFollowsIt) {
  Join(1, "a", "10.0.0.1");
  Join(2, "b", "10.0.0.2");
  Join(3, "c", "10.0.0.3");
  Want(2, by_name_);
  Want(1, by_address_);
  Want(1, elsewhere_);
  EXPECT_THAT(Place(), ElementsAre(2, 2, 3, 1));
  requests_[0].leader = by_address_;
  EXPECT_THAT(Place(), ElementsAre(3, 2, 3, 1));
}

TEST_F(PlacementTest, ANewExecutorTakesItsShareAndTheRestStay) {
  Join(1, "a", "");
  Join(2, "b", "");
  Want(6, elsewhere_);
  EXPECT_THAT(Place(), ElementsAre(1, 2, 1, 2, 1, 2));
  Join(3, "c", "");
  EXPECT_THAT(Place(), ElementsAre(3, 3, 1, 2, 1, 2));
  requests_.erase(requests_.begin(), requests_.begin() + 3);
  EXPECT_THAT(Place(), ElementsAre(2, 1, 2));
}

TEST_F(PlacementTest, LeavesTheLeadersHostOnlyIfTheQueueOutlastsTheWait) {
  Join(1, "a", "");
  Join(2, "b", "");
  Want(4, by_name_);
  placement_.Observe(0, 400, absl::Milliseconds(20));
  EXPECT_THAT(Place(), ElementsAre(2, 2, 2, 2));
  placement_.Observe(0, 400, absl::Milliseconds(400));
  EXPECT_THAT(Place(), ElementsAre(2, 2, 1, 1));
}

TEST_F(PlacementTest, LanesSpreadOutStayPutAndReopenOnlyWhenTheyMust) {
  Join(1, "a", "");
  Join(2, "b", "");
  Want(8, by_name_, /*lane=*/true);
  const std::vector<int64_t> first = Place();
  EXPECT_THAT(first, Contains(1).Times(testing::Ge(3)));
  const std::vector<Assignment> before = last_;
  requests_[0].reopen = true;
  EXPECT_EQ(Place(), first);
  EXPECT_GT(last_[0].lane_sequence, before[7].lane_sequence);
  for (size_t i = 1; i < 8; ++i) EXPECT_EQ(last_[i].lane_sequence, before[i].lane_sequence);
}

// The same rules, applied by looking at every executor for every task.
class PlainPlacement {
 public:
  // A unit of size takes a millisecond, and the locality wait is 25.
  std::vector<ExecutorId> Place(const std::vector<PlacementRequest>& requests,
                                const Executors& executors) {
    std::map<ExecutorId, int> keys;
    for (const auto& [key, home] : homes_) ++keys[home];
    std::vector<ExecutorId> chosen;
    for (const PlacementRequest& request : requests) {
      const ExecutorId home = homes_.contains(request.key) ? homes_[request.key] : ExecutorId();
      --keys[home];
      const auto load = [&](ExecutorId id) { return (keys[id] + 1.0) / executors.at(id).slots(); };
      const auto best = [&](const auto& rank) {
        return std::ranges::min(std::views::keys(executors), std::less(), [&](ExecutorId id) {
          return std::pair(request.avoid.contains(id), rank(id));
        });
      };
      const double least = load(best(load));
      chosen.push_back(best([&](ExecutorId id) {
        return std::tuple(request.lane && load(id) > least + 1,
                          !IsLocal(executors.at(id), request.leader), load(id), id != home);
      }));
      ++keys[chosen.back()];
      if (!request.key.empty()) homes_[request.key] = chosen.back();
    }
    for (size_t i = requests.size(); i-- > 0;) {
      if (requests[i].lane) continue;
      const auto start = [&](ExecutorId id) {
        int64_t tasks = 0;
        int64_t size = 0;
        for (size_t other = 0; other < requests.size(); ++other) {
          if (other == i || chosen[other] != id) continue;
          ++tasks;
          size += requests[other].size;
        }
        const int64_t slots = executors.at(id).slots();
        return tasks < slots ? absl::ZeroDuration() : absl::Milliseconds(size) / slots;
      };
      absl::Duration to_beat = start(chosen[i]) - absl::Milliseconds(25);
      for (const ExecutorId id : std::views::keys(executors)) {
        if (requests[i].avoid.contains(id) || start(id) >= to_beat) continue;
        to_beat = start(id);
        chosen[i] = id;
      }
    }
    return chosen;
  }

 private:
  std::map<std::string, ExecutorId> homes_;
};

TEST_F(PlacementTest, AgreesWithAPlainSearchAsExecutorsAndLeadersComeAndGo) {
  std::mt19937_64 random(Seed());
  const auto below = [&random](int limit) {
    return std::uniform_int_distribution(0, limit - 1)(random);
  };
  const std::vector<std::vector<std::string>> leaders = {{}, {"0"}, {"1", "e3"}, {"2", "0"}};
  placement_.Observe(0, 1024, absl::Milliseconds(1024));
  PlainPlacement plain;
  for (int batch = 0, last = 0; batch < 300; ++batch) {
    if (below(3) == 0) executors_.erase(ExecutorId(last - below(8)));
    if (executors_.empty() || below(8) == 0) {
      Join(++last, std::to_string(below(4)), std::to_string(below(4)));
      executors_[ExecutorId(last)].set_address("e" + std::to_string(last));
      executors_[ExecutorId(last)].set_slots(1U << below(3));
    }
    requests_.clear();
    for (int key = 0; key < 30; ++key) {
      if (below(4) == 0) continue;
      requests_.push_back({.key = below(10) == 0 ? "" : std::to_string(key),
                           .leader = leaders[static_cast<size_t>(below(20) == 0 ? 0 : key % 4)],
                           .size = below(60),
                           .lane = key % 3 == 0});
      while (below(5) == 0) requests_.back().avoid.emplace(last - below(3));
    }
    std::vector<int64_t> expected;
    for (const ExecutorId id : plain.Place(requests_, executors_)) expected.push_back(id.value());
    ASSERT_EQ(Place(), expected) << "batch " << batch;
  }
}

}  // namespace
}  // namespace weir::driver
