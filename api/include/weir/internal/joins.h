// The joins that reach across batches. docs/joins.md has their rules.

#ifndef WEIR_INTERNAL_JOINS_H_
#define WEIR_INTERNAL_JOINS_H_

#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "absl/time/time.h"
#include "weir/internal/byte_rows.h"
#include "weir/internal/state_type.h"
#include "weir/join_options.h"

namespace weir::internal {

constexpr bool KeepsUnmatched(JoinType type, Side side) {
  return type == JoinType::kFullOuter ||
         type == (side == Side::kLeft ? JoinType::kLeftOuter : JoinType::kRightOuter);
}

// A table has no rows of its own to emit.
template <JoinType kType>
concept TableJoinType = !KeepsUnmatched(kType, Side::kRight);

struct Match {
  std::string_view key;
  std::optional<std::string_view> left;
  std::optional<std::string_view> right;
};

// All of a join that does not depend on its rows' types.
struct JoinPlan {
  const char* verb = "";
  std::string keeper;    // What the checkpoint calls this kind of state.
  std::string limits{};  // As Node has them.
  std::optional<TimeUse> time_use{};
  bool needs_event_time = false;
  bool has_time_to_live = false;
  ByteLogic<Match> logic;
};

// Whether two rows that are within an interval join's bounds really match. The right one is dated
// `apart_ms` after the left.
using FinerBounds =
    std::function<bool(int64_t apart_ms, std::string_view left, std::string_view right)>;

// These throw std::invalid_argument. In the last two, the right side is a table's changes.
JoinPlan PlanIntervalJoin(JoinType type, Between bounds, FinerBounds finer = nullptr);
JoinPlan PlanRunningJoin(absl::Duration time_to_live);
JoinPlan PlanLatestJoin(JoinType type);
JoinPlan PlanAsOfJoin(JoinType type);

// Appends the shuffle of two nodes' ByteRows, and `join`, which has its type, name and operator.
NodeId AddJoin(Graph& graph, const JoinPlan& plan, NodeId left, NodeId right, Node join);

template <typename K, typename V, typename W>
StateNode JoinState(const JoinPlan& plan) {
  return StateNode{StateType<K, std::pair<V, W>>(plan.keeper)};
}

template <JoinType kType, typename K, typename V, typename W>
struct JoinRows {
  using Left = std::conditional_t<KeepsUnmatched(kType, Side::kRight), std::optional<V>, V>;
  using Right = std::conditional_t<KeepsUnmatched(kType, Side::kLeft), std::optional<W>, W>;
  using Row = std::pair<K, std::pair<Left, Right>>;

  static Row From(const Match& match) {
    return Row(KeyFromBytes<K>(match.key),
               std::pair<Left, Right>(match.left ? Left(Decode<V>(*match.left)) : Left(),
                                      match.right ? Right(Decode<W>(*match.right)) : Right()));
  }
};

}  // namespace weir::internal

#endif  // WEIR_INTERNAL_JOINS_H_
