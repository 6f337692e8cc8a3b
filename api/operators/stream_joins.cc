// Joins of two streams. Each side holds its rows for as long as one of the other could match them.

#include <algorithm>
#include <array>
#include <limits>
#include <stdexcept>

#include "api/operators/held_rows.h"
#include "common/format.h"
#include "weir/internal/building.h"
#include "weir/internal/joins.h"

namespace weir::internal {
namespace {

// One batch of an interval join.
class IntervalJoiner {
 public:
  IntervalJoiner(JoinType type, TimeSpan bounds, const FinerBounds& finer, const ByteBatch& batch,
                 Emitter<Match>& emit)
      : finer_(finer),
        batch_(batch),
        clock_(batch.task.event_clock()),
        emit_(emit),
        left_{{batch.task.state(), Side::kLeft}, bounds, KeepsUnmatched(type, Side::kLeft)},
        right_{{batch.task.state(), Side::kRight},
               {-bounds.until, -bounds.from},
               KeepsUnmatched(type, Side::kRight)} {}

  void Run() {
    ForEachKey(batch_.Rows(), batch_.task.state(),
               [this](std::string_view key, auto lefts, auto rights) { Join(key, lefts, rights); });
    for (Half* half : {&left_, &right_}) {
      Expire(*half);
      if (batch_.times.close_windows && half->outer) GiveUp(*half);
    }
  }

 private:
  struct Half {
    // Where the matches of a row of that time are.
    TimeSpan Reach(int64_t time) const { return {time + reach.from, time + reach.until}; }

    HeldRows held;
    TimeSpan reach;
    bool outer;
    bool changed = false;
  };

  // Reads the rows that the other side's new ones can match, and adds this side's own.
  static void Open(Half& half, std::string_view key, std::span<const HeldRow> own,
                   const Half& other, std::span<const HeldRow> others) {
    TimeSpan needed{std::numeric_limits<int64_t>::max(), std::numeric_limits<int64_t>::min()};
    if (!own.empty()) needed = {own.front().time, own.back().time};
    if (!others.empty()) {
      needed = {std::min(needed.from, other.Reach(others.front().time).from),
                std::max(needed.until, other.Reach(others.back().time).until)};
    }
    half.held.Load(key, needed);
    half.held.Merge(own);
    half.changed = !own.empty();
  }

  void Join(std::string_view key, std::span<const HeldRow> lefts, std::span<const HeldRow> rights) {
    Open(left_, key, lefts, right_, rights);
    Open(right_, key, rights, left_, lefts);
    for (HeldRow& left : left_.held.rows()) {
      if (!left.is_new) continue;
      for (HeldRow& right : right_.held.Within(left_.Reach(left.time))) Pair(key, left, right);
    }
    for (HeldRow& right : right_.held.rows()) {
      if (!right.is_new) continue;
      for (HeldRow& left : left_.held.Within(right_.Reach(right.time))) {
        if (!left.is_new) Pair(key, left, right);
      }
    }
    for (Half* half : {&left_, &right_}) {
      if (half->changed) half->held.Store();
    }
  }

  // One of the two is new, so their result is not behind the watermark.
  void Pair(std::string_view key, HeldRow& left, HeldRow& right) {
    if (finer_ && !finer_(right.time - left.time, left.bytes, right.bytes)) return;
    if (left_.outer && !left.settled) left.settled = left_.changed = true;
    if (right_.outer && !right.settled) right.settled = right_.changed = true;
    clock_.row_time = std::max(left.time, right.time);
    emit_({key, left.bytes, right.bytes});
  }

  void EmitAlone(const Half& half, std::string_view key, std::span<HeldRow> rows) {
    for (HeldRow& row : rows) {
      if (!half.outer || std::exchange(row.settled, true)) continue;
      clock_.row_time = row.time;
      emit_(&half == &left_ ? Match{key, row.bytes, {}} : Match{key, {}, row.bytes});
    }
  }

  // Rows that are still to come are dated at the watermark or later.
  void Expire(Half& half) {
    if (batch_.times.watermark == kNoTime) return;
    const int64_t oldest = batch_.times.watermark - half.reach.until;
    half.held.ForEachKeyBefore(oldest, [&](std::string_view key) {
      half.held.Load(key, {.until = oldest - 1});
      const std::span<HeldRow> expired = half.held.Within({.until = oldest - 1});
      EmitAlone(half, key, expired);
      std::vector<HeldRow>& rows = half.held.rows();
      rows.erase(rows.begin(), rows.begin() + std::ssize(expired));
      half.held.Store();
    });
  }

  // The rows stay, so that a later run still finds their matches.
  void GiveUp(Half& half) {
    half.held.ForEachKeyBefore(std::numeric_limits<int64_t>::max(), [&](std::string_view key) {
      half.held.Load(key);
      EmitAlone(half, key, half.held.rows());
      half.held.Store();
    });
  }

  const FinerBounds& finer_;
  const ByteBatch& batch_;
  EventClock& clock_;
  Emitter<Match>& emit_;
  Half left_;
  Half right_;
};

// Here a row is held under its batch's time, and so has its event time in front of its bytes.
void JoinWithoutBounds(std::optional<int64_t> time_to_live, const ByteBatch& batch,
                       Emitter<Match>& emit) {
  StateTable& table = batch.task.state();
  const int64_t now = batch.times.until;
  std::vector<ByteRow> rows = batch.Rows();
  std::string stamped;
  size_t room = 0;
  for (const ByteRow& row : rows) room += row.bytes.size() + 10;
  stamped.reserve(room);  // So that views of it stay valid.
  for (ByteRow& row : rows) {
    const size_t start = stamped.size();
    AppendZigzag(std::exchange(row.time, now), stamped);
    row.bytes = std::string_view(stamped.append(row.bytes)).substr(start);
  }

  std::array<HeldRows, 2> held = {HeldRows(table, Side::kLeft), HeldRows(table, Side::kRight)};
  EventClock& clock = batch.task.event_clock();
  const auto pair_all = [&](std::string_view key, std::span<const HeldRow> lefts,
                            std::span<const HeldRow> rights) {
    for (const HeldRow& a : lefts) {
      for (const HeldRow& b : rights) {
        ByteReader first(a.bytes);
        ByteReader second(b.bytes);
        clock.row_time = std::max(first.Zigzag(), second.Zigzag());
        emit({key, first.rest(), second.rest()});
      }
    }
  };
  ForEachKey(rows, table, [&](std::string_view key, auto lefts, auto rights) {
    held[0].Load(key, rights.empty() ? TimeSpan{now, now} : TimeSpan());
    held[1].Load(key, lefts.empty() ? TimeSpan{now, now} : TimeSpan());
    pair_all(key, held[0].rows(), rights);
    held[0].Merge(lefts);
    held[1].Merge(rights);
    pair_all(key, lefts, held[1].rows());
    if (!lefts.empty()) held[0].Store();
    if (!rights.empty()) held[1].Store();
  });

  if (!time_to_live) return;
  const int64_t expired = now - *time_to_live;
  for (HeldRows& side : held) {
    side.ForEachKeyBefore(expired + 1, [&](std::string_view key) {
      side.Load(key, {.until = expired});
      std::erase_if(side.rows(), [expired](const HeldRow& row) { return row.time <= expired; });
      side.Store();
    });
  }
}

int64_t BoundOf(absl::Duration bound) {
  const int64_t size = WholeMilliseconds("the size of a join's bound", absl::AbsDuration(bound), 0);
  return bound < absl::ZeroDuration() ? -size : size;
}

}  // namespace

JoinPlan PlanIntervalJoin(JoinType type, Between bounds, FinerBounds finer) {
  const TimeSpan reach{BoundOf(bounds.lower), BoundOf(bounds.upper)};
  if (reach.from > reach.until) {
    throw std::invalid_argument(
        fmt::format("nothing is between {} and {}; give IntervalJoin the lower bound first",
                    bounds.lower, bounds.upper));
  }
  // Checkpoints hold these words.
  constexpr std::array kNames = {"an inner", "a left outer", "a right outer", "a full outer"};
  const int64_t none = 0;
  return {.verb = "IntervalJoin",
          .keeper = fmt::format("{} interval join", kNames.at(static_cast<size_t>(type))),
          .limits = fmt::format("bounds of {} ms to {} ms", reach.from, reach.until),
          .time_use = TimeUse{.delays_ms = std::max(
                                  {none, KeepsUnmatched(type, Side::kLeft) ? reach.until : none,
                                   KeepsUnmatched(type, Side::kRight) ? -reach.from : none}),
                              .holds_rows_ms = std::max(reach.until, -reach.from),
                              .joins_streams = true},
          .needs_event_time = true,
          .logic = [type, reach, finer = std::move(finer)](const ByteBatch& batch,
                                                           Emitter<Match>& emit) {
            IntervalJoiner(type, reach, finer, batch, emit).Run();
          }};
}

JoinPlan PlanRunningJoin(absl::Duration time_to_live) {
  const std::optional<int64_t> ms = TimeToLive(time_to_live);
  return {.verb = "RunningJoin",
          .keeper = "a running join",
          .limits = DescribeTimeToLive(ms),
          .time_use = TimeUse{.joins_streams = true},
          .has_time_to_live = ms.has_value(),
          .logic = [ms](const ByteBatch& batch, Emitter<Match>& emit) {
            JoinWithoutBounds(ms, batch, emit);
          }};
}

}  // namespace weir::internal
