#ifndef WEIR_EXECUTOR_STATE_STATE_LANE_H_
#define WEIR_EXECUTOR_STATE_STATE_LANE_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/btree_set.h"
#include "absl/container/flat_hash_set.h"
#include "executor/state/cell.h"
#include "weir/ids.h"
#include "weir/internal/operator.h"
#include "weir/internal/state_table.h"

namespace weir::executor {

// The cells of one lane of one state. For one thread at a time, except for bytes().
//
// A change replaces a cell, and the old one is kept until the next batch begins and no capture is
// left. That one rule keeps a task's views valid, lets a failed task be undone, and lets another
// thread write a snapshot without a copy or a lock.
class StateLane final : public internal::StateTable {
 public:
  // Keeps its cells alive, also after the lane has gone.
  struct Capture {
    std::vector<const Cell*> cells;
    std::shared_ptr<const void> keep_alive;
  };

  // It has the key groups [first_group, end_group). Only a lane that is `saved` lists its changes.
  StateLane(uint32_t first_group, uint32_t end_group, bool saved);
  StateLane(const StateLane&) = delete;
  StateLane& operator=(const StateLane&) = delete;
  ~StateLane();

  // Applies a stored record, if its key belongs here. Only before the first Begin().
  void Restore(std::string_view record, const CellRecord& parsed);

  // Starts a batch. If it has been started before, first undoes what it did.
  void Begin(BatchId batch, bool is_new);

  // Between batches: all cells, or what has changed since the last capture or Restore().
  Capture TakeCapture(bool whole);

  // What the lane of a two-phase output has instead of cells.
  internal::StagingLane& staging() { return staging_; }

  // About how much memory the cells take.
  int64_t bytes() const { return bytes_.load(std::memory_order_relaxed); }

  std::optional<StateCell> Get(std::string_view key, int64_t slot) const override;
  void Put(const StateCell& cell) override { Change({cell}); }
  void Erase(std::string_view key, int64_t slot) override { Change({{key, slot}, true}); }
  void Prefetch(std::span<const std::string_view> keys, int64_t slot) const override;
  void ForEach(std::optional<int64_t> slot, const Visitor& visit) const override;
  using StateTable::ForEachDue;
  void ForEachDue(int64_t from, int64_t time, const Visitor& visit) const override;
  bool Owns(std::string_view key) const override;
  bool is_new() const override { return is_new_; }

 private:
  // With its hash beside it, a cell need not be visited to grow a table or to be prefetched.
  struct [[gnu::packed]] Entry {
    mutable Cell* cell;  // May be replaced by one with the same id.
    uint32_t hash;
  };
  struct Probe {
    uint32_t hash = 0;
    const CellId* id = nullptr;  // If null, any cell with the hash matches.
  };
  struct ById {
    using is_transparent = void;
    size_t operator()(const auto& a) const { return a.hash * size_t{0x9E3779B97F4A7C15}; }
    bool operator()(const Entry& a, const Probe& b) const {
      return a.hash == b.hash && (b.id == nullptr || a.cell->id() == *b.id);
    }
    bool operator()(const Entry& a, const Entry& b) const { return a.cell == b.cell; }
  };
  // One for each key group, so that growing never rehashes much at once. It owns its cells.
  using Group = absl::flat_hash_set<Entry, ById, ById>;
  using Retired = std::vector<Cell::Ptr>;
  using Timers = absl::btree_set<std::pair<int64_t, const Cell*>>;

  struct Step {
    const Cell* before;  // Null if there was none.
    const Cell* after;
  };

  const Timers& IndexedTimers() const;
  void Change(const CellRecord& record);
  Cell::Ptr Install(Cell::Ptr& cell, const CellRecord& record);
  void Count(int64_t bytes) { bytes_.store(this->bytes() + bytes, std::memory_order_relaxed); }

  const uint32_t first_group_;
  const bool saved_;
  std::vector<Group> groups_;
  // The cells that have a due time. It is built when first asked for, which a state with no time to
  // live never does, although it dates its cells in case it gets one.
  mutable std::optional<Timers> timers_;
  std::atomic<int64_t> bytes_ = 0;

  BatchId batch_;
  bool is_new_ = false;
  std::vector<Step> steps_;  // Of this batch.
  Retired retired_;          // Replaced in this batch.

  std::vector<const Cell*> changes_;  // Since the last capture, in order.
  Retired erasures_;                  // The records of removals among them.
  // Where cells go instead of being freed, while a capture shares it.
  struct Limbo;
  std::shared_ptr<Limbo> limbo_;
  std::string scratch_;
  internal::StagingLane staging_;
};

}  // namespace weir::executor

#endif  // WEIR_EXECUTOR_STATE_STATE_LANE_H_
