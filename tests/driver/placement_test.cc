#include "driver/scheduler/placement.h"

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

}  // namespace
}  // namespace weir::driver
