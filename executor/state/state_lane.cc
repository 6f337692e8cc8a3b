#include "executor/state/state_lane.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <ranges>

#include "absl/hash/hash.h"
#include "common/hash.h"

namespace weir::executor {
namespace {

// A cell's share of its group's table, and of the timers if it has one.
constexpr int64_t kTableBytes = 22;
constexpr int64_t kTimerBytes = 24;

int64_t BytesOf(const Cell& cell, bool has_timer) {
  return cell.footprint() + kTableBytes + (has_timer ? kTimerBytes : 0);
}

uint32_t HashOf(const CellId& id) { return static_cast<uint32_t>(absl::Hash<CellId>()(id)); }

// With the first bytes of its key beside it, most comparisons need not visit a cell.
struct Sortable {
  const Cell* cell = nullptr;
  uint64_t prefix = 0;
};

void SortById(std::span<Sortable> cells) {
  if (cells.size() < 2) return;
  for (Sortable& it : cells) {
    std::array<char, sizeof(it.prefix)> bytes{};
    it.cell->id().first.copy(bytes.data(), bytes.size());
    it.prefix = internal::ByteReader({bytes.data(), bytes.size()}).BigEndian<uint64_t>();
  }
  std::ranges::sort(cells, [](const Sortable& a, const Sortable& b) {
    return a.prefix != b.prefix ? a.prefix < b.prefix : a.cell->id() < b.cell->id();
  });
}

void MoveAll(std::vector<Cell::Ptr>& from, std::vector<Cell::Ptr>& to) {
  std::ranges::move(from, std::back_inserter(to));
  from.clear();
}

}  // namespace

struct StateLane::Limbo {
  std::atomic<int> captures = 0;
  Retired cells;
};

StateLane::StateLane(uint32_t first_group, uint32_t end_group, bool saved)
    : first_group_(first_group),
      saved_(saved),
      groups_(end_group - first_group),
      limbo_(std::make_shared<Limbo>()) {}

StateLane::~StateLane() {
  for (const Group& group : groups_) {
    for (const Entry& entry : group) limbo_->cells.push_back(Cell::Ptr(entry.cell));
  }
  MoveAll(retired_, limbo_->cells);
  MoveAll(erasures_, limbo_->cells);
}

bool StateLane::Owns(std::string_view key) const {
  return GroupOfKey(key) - first_group_ < groups_.size();
}

std::optional<StateCell> StateLane::Get(std::string_view key, int64_t slot) const {
  const Group& group = groups_.at(GroupOfKey(key) - first_group_);
  const CellId id(key, slot);
  const auto found = group.find(Probe{HashOf(id), &id});
  if (found == group.end()) return std::nullopt;
  return found->cell->Parse().cell;
}

void StateLane::Prefetch(std::span<const std::string_view> keys, int64_t slot) const {
  std::array<std::pair<const Group*, Probe>, 32> wanted;
  const size_t count = std::min(keys.size(), wanted.size());
  for (size_t i = 0; i < count; ++i) {
    wanted[i] = {&groups_.at(GroupOfKey(keys[i]) - first_group_), {HashOf({keys[i], slot})}};
    wanted[i].first->prefetch(wanted[i].second);
  }
  for (const auto& [group, probe] : std::span(wanted).first(count)) {
    if (const auto found = group->find(probe); found != group->end())
      __builtin_prefetch(found->cell);
  }
}

// Takes the cell unless it is a removal, and returns the one that it replaces.
Cell::Ptr StateLane::Install(Cell::Ptr& cell, const CellRecord& record) {
  Group& group = groups_.at(GroupOfKey(record.cell.key) - first_group_);
  Cell::Ptr old;
  const CellId id(record.cell.key, record.cell.slot);
  const uint32_t hash = HashOf(id);
  if (const auto found = group.find(Probe{hash, &id}); found != group.end()) {
    old.reset(found->cell);
    const std::optional<int64_t> due = old->Parse().cell.due;
    if (due && timers_) timers_->erase({*due, old.get()});
    Count(-BytesOf(*old, due.has_value()));
    if (record.erased) {
      group.erase(found);
    } else {
      found->cell = cell.get();
    }
  } else if (!record.erased) {
    group.insert({cell.get(), hash});
  }
  if (record.erased) return old;
  Count(BytesOf(*cell, record.cell.due.has_value()));
  const Cell* installed = cell.release();
  if (record.cell.due && timers_) timers_->emplace(*record.cell.due, installed);
  return old;
}

void StateLane::Restore(std::string_view record, const CellRecord& parsed) {
  if (!Owns(parsed.cell.key)) return;
  Cell::Ptr cell = Cell::Make(record);
  Install(cell, parsed);
}

void StateLane::Change(const CellRecord& record) {
  scratch_.clear();
  record.AppendTo(scratch_);
  Cell::Ptr made = Cell::Make(scratch_);
  Cell* const cell = made.get();
  Cell::Ptr old = Install(made, record);
  if (record.erased && old == nullptr) return;
  steps_.push_back({old.get(), cell});

  if (saved_) {
    const bool listed =
        old && old->change_index < changes_.size() && changes_[old->change_index] == old.get();
    cell->change_index = listed ? old->change_index : static_cast<uint32_t>(changes_.size());
    (listed ? changes_[cell->change_index] : changes_.emplace_back()) = cell;
  }
  if (made) (saved_ ? erasures_ : retired_).push_back(std::move(made));
  if (old) retired_.push_back(std::move(old));
}

void StateLane::Begin(BatchId batch, bool is_new) {
  if (std::exchange(batch_, batch) == batch) {
    const std::vector<Step> steps = std::exchange(steps_, {});
    for (const Step& step : steps | std::views::reverse) {
      Change(step.before ? step.before->Parse() : CellRecord{step.after->Parse().cell, true});
    }
  }
  is_new_ = is_new;
  steps_.clear();
  MoveAll(retired_, limbo_->cells);
  if (limbo_->captures == 0) limbo_->cells.clear();
}

StateLane::Capture StateLane::TakeCapture(bool whole) {
  std::vector<const Cell*> cells = std::exchange(changes_, {});
  if (whole) {
    cells.clear();
    for (const Entry& entry : groups_ | std::views::join) cells.push_back(+entry.cell);
  }
  MoveAll(erasures_, retired_);
  ++limbo_->captures;
  return {std::move(cells), {limbo_.get(), [limbo = limbo_](const void*) { --limbo->captures; }}};
}

void StateLane::ForEach(std::optional<int64_t> slot, const Visitor& visit) const {
  std::vector<Sortable> cells;
  for (const Entry& entry : groups_ | std::views::join) {
    const Cell* cell = entry.cell;
    if (!slot || cell->id().second == *slot) cells.push_back({cell});
  }
  SortById(cells);
  for (const Sortable& it : cells) visit(it.cell->Parse().cell);
}

const StateLane::Timers& StateLane::IndexedTimers() const {
  if (timers_) return *timers_;
  timers_.emplace();
  for (const Entry& entry : groups_ | std::views::join) {
    const Cell* cell = entry.cell;
    if (const std::optional<int64_t> due = cell->Parse().cell.due) timers_->emplace(*due, cell);
  }
  return *timers_;
}

void StateLane::ForEachDue(int64_t from, int64_t time, const Visitor& visit) const {
  const Timers& timers = IndexedTimers();
  std::vector<Sortable> due;
  for (auto it = timers.lower_bound({from, nullptr}); it != timers.end() && it->first <= time;) {
    const size_t first = due.size();
    for (const int64_t same = it->first; it != timers.end() && it->first == same; ++it) {
      due.push_back({it->second});
    }
    SortById(std::span(due).subspan(first));
  }
  // These cells were written long ago, and the visitor will look each up, so both are fetched
  // ahead.
  constexpr size_t kAhead = 8;
  for (size_t i = 0; i < due.size(); ++i) {
    if (i + 2 * kAhead < due.size()) __builtin_prefetch(due[i + 2 * kAhead].cell);
    if (i + kAhead < due.size()) {
      const CellId id = due[i + kAhead].cell->id();
      groups_[GroupOfKey(id.first) - first_group_].prefetch(Probe{HashOf(id)});
    }
    visit(due[i].cell->Parse().cell);
  }
}

}  // namespace weir::executor
