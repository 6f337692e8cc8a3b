#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>
#include <random>
#include <tuple>

#include "common/hash.h"
#include "common/storage/folder.h"
#include "executor/state/state_file.h"
#include "executor/state/state_lane.h"
#include "tests/support.h"

namespace weir::executor {
namespace {

using Model =
    std::map<std::pair<std::string, int64_t>, std::pair<std::string, std::optional<int64_t>>>;

Model Contents(const StateLane& lane) {
  Model cells;
  lane.ForEach(std::nullopt, [&](const StateCell& cell) {
    cells[{std::string(cell.key), cell.slot}] = {std::string(cell.value), cell.due};
  });
  return cells;
}

class StateFileTest : public testing::Test {
 protected:
  StateFileTest() { std::filesystem::create_directory(folder_); }
  ~StateFileTest() override { std::filesystem::remove_all(folder_); }

  static absl::StatusOr<uint64_t> WriteStateFile(const Path& path,
                                                 std::span<const Cell* const> cells) {
    return executor::WriteStateFile(*PosixFolder(path.parent_path()), path.filename(), cells);
  }

  static absl::Status Read(const Path& path, uint64_t size, StateLane& lane) {
    return ReadStateFile(*PosixFolder(path.parent_path()), path.filename(), size, lane,
                         absl::OkStatus);
  }

  const Path folder_ = std::filesystem::temp_directory_path() / RandomId();
};

TEST(StateLane, VisitsDueCellsInOrderAlsoIfTheyCameBeforeTheFirstVisit) {
  std::mt19937_64 random(Seed());
  StateLane lane(0, kKeyGroups, false);
  lane.Begin(BatchId(1), true);
  std::map<std::pair<std::string, int64_t>, int64_t> model;
  for (int round = 0; round < 3; ++round) {
    for (int change = 0; change < 1000; ++change) {
      std::string key(random() % 12, '\0');
      for (char& byte : key) byte = random() % 4 == 0 ? '\xFF' : '\0';
      const auto slot = static_cast<int64_t>(random() % 3) - 1;
      lane.Put({key, slot, "", model[{key, slot}] = static_cast<int64_t>(random() % 5)});
    }
    std::vector<std::tuple<int64_t, std::string, int64_t>> expected;
    for (const auto& [id, due] : model) {
      if (due <= 3) expected.emplace_back(due, id.first, id.second);
    }
    std::ranges::sort(expected);
    decltype(expected) visited;
    lane.ForEachDue(3,
                    [&](const StateCell& it) { visited.emplace_back(*it.due, it.key, it.slot); });
    EXPECT_EQ(visited, expected);
  }
}

// Each capture is written only after later batches have replaced its cells.
TEST_F(StateFileTest, SnapshotsHoldTheStateAsItWasWhenCaptured) {
  std::mt19937_64 random(Seed());
  StateLane lane(0, kKeyGroups, true);
  StateLane restored(0, kKeyGroups, true);
  Model model;
  Model when_captured;
  std::optional<StateLane::Capture> capture;
  for (int64_t batch = 1; batch <= 300; ++batch) {
    const Model before = model;
    for (uint64_t attempts = 1 + random() % 3; attempts > 0; --attempts) {
      lane.Begin(BatchId(batch), false);
      ASSERT_EQ(Contents(lane), model = before);
      for (uint64_t changes = random() % 30; changes > 0; --changes) {
        const std::pair id(std::to_string(random() % 20), static_cast<int64_t>(random() % 3) - 1);
        if (random() % 3 == 0) {
          lane.Erase(id.first, id.second);
          model.erase(id);
          continue;
        }
        const auto& [value, due] = model[id] = {std::to_string(random()),
                                                random() % 2 ? std::optional(batch) : std::nullopt};
        lane.Put({id.first, id.second, value, due});
      }
    }
    if (batch % 5 != 0) continue;
    if (capture) {
      const Path path = folder_ / std::to_string(batch);
      ASSERT_THAT(Read(path, *WriteStateFile(path, capture->cells), restored), IsOk());
      ASSERT_EQ(Contents(restored), when_captured);
    }
    capture = lane.TakeCapture(/*whole=*/!capture);
    when_captured = model;
  }
  lane.ForEach(std::nullopt, [&](const StateCell& cell) { lane.Erase(cell.key, cell.slot); });
  EXPECT_EQ(lane.bytes(), 0);
}

TEST_F(StateFileTest, AnIncrementalCaptureHasEachChangedCellOnce) {
  StateLane lane(0, kKeyGroups, true);
  lane.Begin(BatchId(1), true);
  for (int key = 0; key < 1000; ++key) lane.Put({std::to_string(key)});
  EXPECT_EQ(lane.TakeCapture(true).cells.size(), 1000);
  for (int batch = 2; batch < 10; ++batch) {
    lane.Begin(BatchId(batch), false);
    lane.Put({"7"});
  }
  EXPECT_EQ(lane.TakeCapture(false).cells.size(), 1);
}

TEST_F(StateFileTest, AnyChangedOrMissingByteIsNoticed) {
  StateLane lane(0, kKeyGroups, true);
  lane.Begin(BatchId(1), true);
  lane.Put({"key", 3, "value", 4});
  const uint64_t size = *WriteStateFile(folder_ / "good", lane.TakeCapture(true).cells);
  const std::string good = *ReadFile(folder_ / "good", size);
  for (size_t i = 0; i < good.size(); ++i) {
    std::string flipped = good;
    flipped[i] ^= 1;
    for (const std::string& bytes : {flipped, good.substr(0, i)}) {
      std::ofstream(folder_ / "bad") << bytes;
      StateLane restored(0, kKeyGroups, true);
      EXPECT_THAT(Read(folder_ / "bad", size, restored), FailsSaying("damaged")) << i;
    }
  }
}

}  // namespace
}  // namespace weir::executor
