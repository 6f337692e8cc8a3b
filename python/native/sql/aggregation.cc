// GROUP BY. A cell with an even slot has totals: a key's only ones, those of one window, or those
// of its open sessions. A cell with an odd slot has a value that count(DISTINCT) has counted, so
// that a batch costs what its own values do, however many came before.

#include <algorithm>
#include <utility>

#include "api/columns/row_codec.h"
#include "common/hash.h"
#include "python/native/event_time.h"
#include "python/native/sql/operators.h"
#include "weir/internal/event_time_operators.h"

namespace weir::python {
namespace {

using internal::ByteReader;
using internal::StateCell;

struct Aggregation {
  std::vector<size_t> key;
  std::optional<size_t> time;
  std::optional<Windows> windows;
  Totals totals;
  std::optional<int64_t> time_to_live_ms;
};

// Combines a task's rows of one key and pane, or those of one key that are in one session for sure.
// A ByteRow has the first time, and its bytes are how much later the last is, and the totals.
class TotalsCombiner final : public internal::Consumer<Rows> {
 public:
  TotalsCombiner(const internal::Wiring& wiring, const Aggregation& plan)
      : out_(wiring.children), plan_(plan) {}

  void operator()(const Rows& rows) override {
    constexpr size_t kMaxBytes = 64 << 20;
    const columns::ColumnView view(rows.type, *rows.array);
    numbers_.clear();
    for (Row row{view}; row.index < rows.array->length; ++row.index) {
      numbers_.push_back(GroupOf(row));
    }
    totals_.resize(groups_.size() * plan_.totals.size());
    bytes_ += plan_.totals.Add(rows, numbers_, totals_, seen_);
    if (bytes_ + totals_.size() * sizeof(Total) >= kMaxBytes) Finish();
  }

  void Finish() override {
    const size_t size = plan_.totals.size();
    for (size_t i = 0; i < groups_.size(); ++i) {
      const Group& group = groups_[i];
      scratch_.clear();
      internal::AppendZigzag(group.last - group.first, scratch_);
      plan_.totals.Write(std::span(totals_).subspan(i * size, size), scratch_);
      ByteReader key(keys_.key(group.key));
      key.Zigzag();
      out_.Emit({key.rest(), internal::Side::kLeft, group.first, scratch_});
    }
    keys_ = seen_ = internal::KeyIndex();
    groups_.clear();
    latest_.clear();
    totals_.clear();
    bytes_ = 0;
  }

 private:
  struct Group {
    size_t key = 0;  // Its number in keys_.
    int64_t first = 0;
    int64_t last = 0;
  };

  uint32_t GroupOf(const Row& row) {
    const bool sessions = plan_.windows && plan_.windows->are_sessions();
    int64_t time = plan_.time ? EventTimeOf(row, *plan_.time) : 0;
    if (pane_ > 1) {
      if (time < pane_start_ || time >= pane_start_ + pane_)
        pane_start_ = internal::RoundDown(time, pane_);
      time = pane_start_;
    }
    scratch_.clear();
    internal::AppendZigzag(sessions ? 0 : time / pane_, scratch_);
    PackKey(row, plan_.key, internal::Side::kLeft, scratch_);
    const size_t key = keys_.Intern(scratch_);
    if (key == latest_.size()) {
      latest_.emplace_back();
    } else if (!sessions || Extend(groups_[latest_[key]], time)) {
      return latest_[key];
    }
    bytes_ += scratch_.size() + 64;
    groups_.push_back({key, time, time});
    return latest_[key] = static_cast<uint32_t>(groups_.size() - 1);
  }

  bool Extend(Group& group, int64_t time) const {
    const int64_t gap = plan_.windows->length;
    if (time <= group.first - gap || time >= group.last + gap) return false;
    group.first = std::min(group.first, time);
    group.last = std::max(group.last, time);
    return true;
  }

  internal::Downstream<internal::ByteRow> out_;
  const Aggregation& plan_;
  const int64_t pane_ =
      plan_.windows && !plan_.windows->are_sessions() ? plan_.windows->shape().pane() : 1;
  int64_t pane_start_ = 0;        // Of the last row.
  internal::KeyIndex keys_;       // A pane's number, and a key.
  std::vector<uint32_t> latest_;  // For each of those, its newest group.
  std::vector<Group> groups_;
  std::vector<Total> totals_;
  internal::KeyIndex seen_;
  size_t bytes_ = 0;
  std::vector<uint32_t> numbers_;
  std::string scratch_;
};

// One batch of one lane.
class Aggregator {
 public:
  Aggregator(const Aggregation& plan, const internal::ByteBatch& batch, RowsOut& out)
      : plan_(plan), batch_(batch), out_(out), table_(batch.task.state()) {}

  void Run() {
    // With no GROUP BY, SQL has a row even for no input.
    if (!plan_.windows && plan_.key.empty() && table_.is_new() && table_.Owns("")) Add("", 0, 0);
    const int64_t closed = batch_.has_late_rows ? batch_.times.last_watermark : internal::kNoTime;
    for (const internal::ByteRow& row : batch_.Rows()) {
      ByteReader in(row.bytes);
      const int64_t last = row.time + in.Zigzag();
      plan_.totals.Read(in, part_);
      if (!plan_.windows) {
        Add(row.key, 0, 0);
      } else if (const Windows& windows = *plan_.windows; windows.are_sessions()) {
        AddToSessions(row.key, row.time, last + windows.length);
      } else {
        windows.shape().ForEachStart(
            row.time, closed, [&](int64_t start) { Add(row.key, start, start + windows.length); });
      }
    }
    for (const Touched& cell : touched_) Store(cell);
    if (plan_.windows) {
      table_.ForEachDue(closing_, [this](const StateCell& cell) { Close(cell); });
    } else if (plan_.time_to_live_ms) {
      Expire(batch_.times.until - *plan_.time_to_live_ms);
    }
  }

 private:
  struct Entry {
    int64_t start = 0;
    int64_t end = 0;
    std::vector<Total> totals;
  };

  // A cell of totals, as this batch has changed it so far.
  struct Touched {
    std::string_view key;
    int64_t slot = 0;
    std::string_view stored;
    std::vector<Entry> entries;  // In order of time.
  };

  Touched& Touch(std::string_view key, int64_t slot) {
    scratch_.clear();
    internal::AppendZigzag(slot, scratch_);
    const size_t number = index_.Intern(scratch_.append(key));
    if (number < touched_.size()) return touched_[number];
    const std::string_view stored = table_.Get(key, slot).value_or(StateCell()).value;
    Touched& cell = touched_.emplace_back(Touched{key, slot, stored, {}});
    for (ByteReader in(stored); !in.empty();) {
      cell.entries.push_back({in.Zigzag(), in.Zigzag(), std::vector<Total>(part_.size())});
      plan_.totals.Read(in, cell.entries.back().totals);
    }
    return cell;
  }

  void Add(std::string_view key, int64_t start, int64_t end) {
    std::vector<Entry>& entries = Touch(key, 2 * start).entries;
    if (entries.empty()) entries.push_back({start, end, std::vector<Total>(part_.size())});
    Entry& entry = entries.front();
    plan_.totals.Merge(part_, entry.totals);
    for (size_t i = 0; i < part_.size(); ++i) {
      if (plan_.totals.spec(i).kind != TotalKind::kCountDistinct) continue;
      for (ByteReader in(part_[i].bytes); !in.empty();) {
        if (IsNewValue(key, entry, i, in.Sized())) ++entry.totals[i].count;
      }
    }
  }

  // Notes it, too. The few values whose hashes are equal share a cell.
  bool IsNewValue(std::string_view key, const Entry& entry, size_t total, std::string_view value) {
    scratch_.clear();
    AppendWithLength(scratch_, [&](std::string& out) {
      internal::AppendZigzag(entry.start, out);
      internal::AppendVarint(plan_.totals.number(total), out);
      out += value;
    });
    const auto slot = static_cast<int64_t>(StableHash(scratch_) | 1);
    int64_t due = DueTime(entry);
    if (const std::optional<StateCell> cell = table_.Get(key, slot)) {
      for (ByteReader in(cell->value); !in.empty(); in.Sized()) {
        if (in.rest().starts_with(scratch_)) return false;
      }
      scratch_ += cell->value;
      due = std::max(due, *cell->due);
    }
    table_.Put({key, slot, scratch_, due});
    return true;
  }

  void AddToSessions(std::string_view key, int64_t start, int64_t end) {
    std::vector<Entry>& open = Touch(key, 0).entries;
    const auto first = std::ranges::upper_bound(open, start, {}, &Entry::end);
    const auto after = std::ranges::lower_bound(first, open.end(), end, {}, &Entry::start);
    Entry joined{start, end, part_};
    for (const Entry& session : std::span(first, after)) {
      joined.start = std::min(joined.start, session.start);
      joined.end = std::max(joined.end, session.end);
      plan_.totals.Merge(session.totals, joined.totals);
    }
    open.insert(open.erase(first, after), std::move(joined));
  }

  // Without windows, a cell is due when it last had a row.
  int64_t DueTime(const Entry& entry) const {
    return plan_.windows ? entry.end : batch_.times.until;
  }

  void Store(const Touched& cell) {
    scratch_.clear();
    for (const Entry& entry : cell.entries) {
      internal::AppendZigzag(entry.start, scratch_);
      internal::AppendZigzag(entry.end, scratch_);
      plan_.totals.Write(entry.totals, scratch_);
    }
    table_.Put({cell.key, cell.slot, scratch_, DueTime(cell.entries.front())});
    if (!plan_.windows && scratch_ != cell.stored) Emit(cell.key, 0, 0, cell.entries[0].totals);
  }

  void Close(const StateCell& cell) {
    for (ByteReader in(cell.slot % 2 == 0 ? cell.value : ""); !in.empty();) {
      const std::string_view rest = in.rest();
      const int64_t start = in.Zigzag();
      const int64_t end = in.Zigzag();
      if (end > closing_) return table_.Put({cell.key, cell.slot, rest, end});
      plan_.totals.Read(in, part_);
      Emit(cell.key, start, end, part_);
    }
    table_.Erase(cell.key, cell.slot);
  }

  // A distinct value is never due later than its key's totals, so the two go together.
  void Expire(int64_t expired) {
    table_.ForEachDue(expired, [&](StateCell cell) {
      cell.due = table_.Get(cell.key, 0).value_or(cell).due;
      *cell.due > expired ? table_.Put(cell) : table_.Erase(cell.key, cell.slot);
    });
  }

  void Emit(std::string_view key, int64_t start, int64_t end, std::span<const Total> totals) {
    ByteReader in(key);
    for (columns::ColumnBuilder& column : out_.columns().first(plan_.key.size())) {
      columns::UnpackValue(in, column);
    }
    plan_.totals.Finish(totals, out_.columns().subspan(plan_.key.size()));
    if (plan_.windows) out_.AppendWindow(start, end);
    out_.EndRow();
  }

  const Aggregation& plan_;
  const internal::ByteBatch& batch_;
  RowsOut& out_;
  internal::StateTable& table_;
  const int64_t closing_ = internal::ClosingTime(batch_.times);
  std::vector<Total> part_ = std::vector<Total>(plan_.totals.size());
  internal::KeyIndex index_;
  std::vector<Touched> touched_;
  std::string scratch_;
};

}  // namespace

RowStream Aggregate(const StateSpec& spec, const Feed& feed, const std::vector<TotalSpec>& totals,
                    const std::optional<Windows>& windows) {
  const Aggregation plan{feed.key, feed.time, windows, Totals(feed.stream.type, totals),
                         spec.time_to_live_ms};
  Keeper keeper("totals", spec, feed);
  std::vector<columns::Type>& emitted = keeper.columns.children;
  for (const size_t index : feed.key) emitted.push_back(feed.stream.type.children.at(index));
  emitted.insert(emitted.end(), plan.totals.results().begin(), plan.totals.results().end());
  if (windows) keeper.AddWindows(*windows);
  plan.totals.Describe("value", keeper.parts);
  return std::move(keeper).Finish(
      windows ? "totals of " + windows->Describe() : "totals",
      [plan](const internal::ByteBatch& batch, RowsOut& out) {
        Aggregator(plan, batch, out).Run();
      },
      feed.stream.Add<TotalsCombiner, internal::ByteRow>({.verb = "combine"}, plan));
}

}  // namespace weir::python
