// Operators that go by the rows' own times. A row's time is not part of it: whoever emits the row
// puts it in the task's EventClock first, and a shuffle carries it beside the row.

#ifndef WEIR_INTERNAL_EVENT_TIME_OPERATORS_H_
#define WEIR_INTERNAL_EVENT_TIME_OPERATORS_H_

#include <algorithm>
#include <cstdint>
#include <functional>
#include <limits>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "weir/event_time.h"
#include "weir/internal/shuffle_operators.h"
#include "weir/internal/typed_state.h"
#include "weir/internal/window_operators.h"

namespace weir::internal {

// A key's bytes, a time and a value.
template <typename V>
using TimedRow = std::tuple<std::string_view, int64_t, V>;

// Windows that end by this are emitted in this batch.
inline int64_t ClosingTime(const BatchTimes& times) {
  return times.close_windows ? std::numeric_limits<int64_t>::max() : times.watermark;
}

// The nearest time to which a window's length can be added.
constexpr int64_t WithRoomToAdd(int64_t time) {
  return std::clamp(time, -(int64_t{1} << 61), int64_t{1} << 61);
}

// Notes the event times of an input's rows, for the watermark.
class EventTimeGate {
 public:
  EventTimeGate(TaskServices& task, absl::Duration max_ahead)
      : task_(task),
        clock_(task.event_clock()),
        earliest_(task.times().earliest_on_time),
        believable_(task.times().until + absl::ToInt64Milliseconds(max_ahead)) {}

  // Sets the task's row time, or counts the row as late and returns false.
  bool Admit(int64_t time) {
    time = WithRoomToAdd(time);
    if (time <= believable_) [[likely]] {
      clock_.latest = std::max(clock_.latest, time);
    } else {
      task_.CountStray(Stray::kAhead, time);
    }
    if (time < earliest_) {
      task_.CountStray(Stray::kLate, time);
      return false;
    }
    clock_.row_time = time;
    return true;
  }

 private:
  TaskServices& task_;
  EventClock& clock_;
  int64_t earliest_;
  int64_t believable_;
};

template <typename T, typename Fn>
class Stamper final : public Consumer<T> {
 public:
  Stamper(const Wiring& wiring, const Fn& fn, absl::Duration max_ahead)
      : gate_(wiring.task, max_ahead), out_(wiring), late_(wiring, 1), fn_(fn) {}

  void operator()(const T& row) override {
    if (!gate_.Admit(std::invoke(fn_, row))) return late_.Emit(row);
    out_.Emit(row);
  }

 private:
  EventTimeGate gate_;
  Relay<T> out_;
  Relay<T> late_;
  const Fn& fn_;
};

template <typename K, typename V>
class TimedWriter final : public Consumer<std::pair<K, V>> {
 public:
  explicit TimedWriter(const Wiring& wiring)
      : buckets_(wiring), clock_(wiring.task.event_clock()) {}

  void operator()(const std::pair<K, V>& row) override {
    buckets_.AppendKeyed(KeyBytes(row.first, scratch_), clock_.row_time, row.second);
  }

 private:
  BucketWriter buckets_;
  const EventClock& clock_;
  std::string scratch_;
};

// One value for each key and time.
template <typename K, typename V, typename Fn>
class TimedCombiner {
 public:
  TimedCombiner(const Wiring& wiring, const Fn& fn) : combiner_({wiring, fn, TextWithoutTime}) {}

  bool full() const { return combiner_.full(); }

  void Add(std::string_view key, int64_t time, const V& value) {
    scratch_.clear();
    AppendZigzag(time, scratch_);
    combiner_.Add(scratch_.append(key), value);
  }

  template <typename Visit>
  void Drain(const Visit& visit) {
    combiner_.Drain([&visit](std::string_view time_and_key, const V& total) {
      ByteReader in(time_and_key);
      const int64_t time = in.Zigzag();
      visit(in.rest(), time, total);
    });
  }

 private:
  static RowText TextWithoutTime(std::string_view time_and_key, std::string value) {
    ByteReader in(time_and_key);
    in.Zigzag();
    return TextWithKey<K>(in.rest(), std::move(value));
  }

  Combiner<V, Reducer<V, Fn>> combiner_;
  std::string scratch_;
};

// Combines each key's rows of one pane, which all fall in the same windows.
template <typename K, typename V, typename Fn>
class PaneWriter final : public Consumer<std::pair<K, V>> {
 public:
  PaneWriter(const Wiring& wiring, WindowShape shape, const Fn& fn)
      : buckets_(wiring),
        clock_(wiring.task.event_clock()),
        pane_(shape.pane()),
        combiner_(wiring, fn) {}

  void operator()(const std::pair<K, V>& row) override {
    combiner_.Add(KeyBytes(row.first, scratch_), RoundDown(clock_.row_time, pane_), row.second);
    if (combiner_.full()) [[unlikely]]
      Finish();
  }

  void Finish() override {
    combiner_.Drain([this](std::string_view key, int64_t time, const V& total) {
      buckets_.AppendKeyed(key, time, total);
    });
  }

 private:
  BucketWriter buckets_;
  const EventClock& clock_;
  int64_t pane_;
  TimedCombiner<K, V, Fn> combiner_;
  std::string scratch_;
};

// A window's slot is its start, and it is due at its end.
template <typename K, typename V, typename Fn>
class SlidingReducer final : public BucketReader<TimedRow<V>, SlidingReducer<K, V, Fn>> {
 public:
  SlidingReducer(const Wiring& wiring, WindowShape shape, const Fn& fn)
      : SlidingReducer::BucketReader(wiring),
        out_(wiring),
        clock_(wiring.task.event_clock()),
        closing_(ClosingTime(wiring.event_times())),
        closed_(wiring.lag.late_rows ? wiring.event_times().last_watermark : kNoTime),
        shape_(shape),
        reducer_(wiring, fn, TextWithKey<K>),
        combiner_(wiring, fn),
        windows_(wiring.task.state()) {}

  void Add(const TimedRow<V>& row) {
    shape_.ForEachStart(std::get<1>(row), closed_, [&](int64_t start) {
      combiner_.Add(std::get<0>(row), start, std::get<2>(row));
    });
  }

  void EndPartition(const PartitionContext& /*partition*/) override {
    combiner_.Drain([this](std::string_view key, int64_t start, const V& part) {
      windows_.Merge({.key = key, .slot = start, .due = start + shape_.length}, part, reducer_);
    });
    windows_.table().ForEachDue(closing_, [this](const StateCell& cell) {
      clock_.row_time = *cell.due - 1;
      out_.Emit({KeyFromBytes<K>(cell.key), {cell.slot, *cell.due, windows_.ValueOf(cell)}});
      windows_.table().Erase(cell.key, cell.slot);
    });
  }

 private:
  Outlet<std::pair<K, Windowed<V>>> out_;
  EventClock& clock_;
  int64_t closing_;
  int64_t closed_;
  WindowShape shape_;
  Reducer<V, Fn> reducer_;
  TimedCombiner<K, V, Fn> combiner_;
  TypedState<V> windows_;
};

// A key's open sessions are one cell, in order, which is due when the first ends.
template <typename K, typename V, typename Fn>
class SessionReducer final : public BucketReader<TimedRow<V>, SessionReducer<K, V, Fn>> {
 public:
  SessionReducer(const Wiring& wiring, int64_t gap, const Fn& fn)
      : SessionReducer::BucketReader(wiring),
        out_(wiring),
        clock_(wiring.task.event_clock()),
        closing_(ClosingTime(wiring.event_times())),
        gap_(gap),
        reducer_(wiring, fn, TextWithKey<K>),
        state_(wiring.task.state()),
        touched_(state_.table()) {}

  void Add(TimedRow<V> row) {
    auto& [key, time, value] = row;
    std::optional<Open>& open = touched_[key];
    if (!open) open.emplace();
    const auto at = std::ranges::upper_bound(*open, time, {}, &Windowed<V>::end_ms);
    if (at == open->end() || at->start_ms >= time + gap_) {
      open->insert(at, {time, time + gap_, std::move(value)});
      return;
    }
    const auto merge = [&](V& total, const V& part) {
      return reducer_.Merge(total, part, [&row] { return std::get<0>(row); });
    };
    // A session is at least a gap long, so a row can bridge only two.
    const auto next = at + 1;
    if (next == open->end() || next->start_ms >= time + gap_) {
      if (!merge(at->value, value)) return;
      at->start_ms = std::min(at->start_ms, time);
      at->end_ms = std::max(at->end_ms, time + gap_);
      return;
    }
    V both = at->value;  // Both sessions stay as they are if either step fails.
    if (!merge(both, value) || !merge(both, next->value)) return;
    *at = {std::min(at->start_ms, time), next->end_ms, std::move(both)};
    open->erase(next);
  }

  void EndPartition(const PartitionContext& /*partition*/) override {
    touched_.Store([](const Open& open) { return open.front().end_ms; });
    state_.table().ForEachDue(closing_, [this](const StateCell& cell) {
      Open open = state_.ValueOf(cell);
      auto session = open.begin();
      for (; session != open.end() && session->end_ms <= closing_; ++session) {
        clock_.row_time = session->end_ms - 1;
        out_.Emit({KeyFromBytes<K>(cell.key), std::move(*session)});
      }
      open.erase(open.begin(), session);
      if (open.empty()) return state_.table().Erase(cell.key, cell.slot);
      state_.Put({.key = cell.key, .due = open.front().end_ms}, open);
    });
  }

 private:
  using Open = std::vector<Windowed<V>>;

  Outlet<std::pair<K, Windowed<V>>> out_;
  EventClock& clock_;
  int64_t closing_;
  int64_t gap_;
  Reducer<V, Fn> reducer_;
  TypedState<Open> state_;
  TouchedKeys<Open> touched_;
};

// Keeps the times of the rows that it let through, in order, for as long as a row that is on time
// could be near one.
template <typename K, typename V>
class Deduplicator final : public BucketReader<TimedRow<V>, Deduplicator<K, V>> {
 public:
  Deduplicator(const Wiring& wiring, int64_t within)
      : Deduplicator::BucketReader(wiring),
        out_(wiring),
        clock_(wiring.task.event_clock()),
        times_(wiring.event_times()),
        within_(within),
        table_(wiring.task.state()),
        touched_(table_) {}

  void Add(TimedRow<V> row) {
    auto& [key, time, value] = row;
    std::optional<Seen>& seen = touched_[key];
    if (!seen) seen.emplace();
    const auto near = std::ranges::upper_bound(*seen, time - within_);
    if (near != seen->end() && *near < time + within_) return;
    seen->insert(near, time);
    const auto expired = [this](int64_t old) { return old + within_ <= times_.last_watermark; };
    seen->erase(seen->begin(), std::ranges::find_if_not(seen->begin(), seen->end() - 1, expired));
    clock_.row_time = time;
    out_.Emit({KeyFromBytes<K>(key), std::move(value)});
  }

  void EndPartition(const PartitionContext& /*partition*/) override {
    touched_.Store([this](const Seen& seen) { return seen.back() + within_; });
    table_.ForEachDue(times_.watermark,
                      [this](const StateCell& cell) { table_.Erase(cell.key, cell.slot); });
  }

 private:
  using Seen = std::vector<int64_t>;

  Outlet<std::pair<K, V>> out_;
  EventClock& clock_;
  BatchTimes times_;
  int64_t within_;
  StateTable& table_;
  TouchedKeys<Seen> touched_;
};

}  // namespace weir::internal

#endif  // WEIR_INTERNAL_EVENT_TIME_OPERATORS_H_
