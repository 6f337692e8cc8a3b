// SQL's joins, on those that C++ jobs use.

#include "weir/internal/joins.h"

#include <stdexcept>
#include <utility>

#include "python/native/sql/operators.h"
#include "weir/internal/window_operators.h"

namespace weir::python {
namespace {

using internal::Side;

// The engine counts milliseconds, and SQL compares microseconds. A row whose time has any beyond
// its millisecond starts with this field, which has them.
constexpr char kMicrosecondsField = 1;

RowPrefix MicrosecondsPrefix(size_t time) {
  return [time](const Row& row, const Record* /*record*/, std::string& out) {
    const columns::ColumnView& column = row.columns.child(time);
    if (column.type().unit != columns::TimeUnit::kMicro) return true;
    const auto all = column.Get<int64_t>(row.index);
    if (const int64_t beyond = all - internal::RoundDown(all, 1000); beyond != 0) {
      out += kMicrosecondsField;
      AppendWithLength(out, [beyond](std::string& to) { internal::AppendZigzag(beyond, to); });
    }
    return true;
  };
}

int64_t MicrosecondsIn(std::string_view row) {
  if (row.front() != kMicrosecondsField) return 0;
  return internal::ByteReader(row.substr(2)).Zigzag();
}

RowStream Join(const StateSpec& spec, internal::JoinPlan plan, const Feed& left, const Feed& right,
               Packing left_packing, Packing right_packing, bool right_is_table) {
  Keeper keeper("join", spec, left);
  std::vector<columns::Type>& emitted = keeper.columns.children;
  emitted.insert(emitted.end(), right.row.emitted().begin(), right.row.emitted().end());
  keeper.parts["value"] = "tuple of 2";
  if (!right_is_table || left.time) left.row.Describe("value.0", false, keeper.parts);
  right.row.Describe("value.1", /*from_start=*/right_is_table, keeper.parts);
  if (spec.clock == Clock::kBatchTime) {
    plan.time_use = internal::TimeUse();
  } else if (plan.time_use && plan.time_use->holds_rows_ms) {
    *plan.time_use->holds_rows_ms += std::max<int64_t>(spec.lag_ms, 0);
  }
  plan.verb = "join";
  const auto logic = [join = plan.logic, first = left.row, second = right.row](
                         const internal::ByteBatch& batch, RowsOut& out) {
    const auto emit = [&](const internal::Match& match) {
      first.Unpack(match.left, out.columns());
      second.Unpack(match.right, out.columns().subspan(first.emitted().size()));
      out.EndRow();
    };
    EmitterOf<internal::Match, decltype(emit)> emitter(emit);
    join(batch, emitter);
  };
  right_packing.side = Side::kRight;
  const internal::NodeId lefts = AddPacker(left, std::move(left_packing));
  const internal::NodeId rights = AddPacker(right, std::move(right_packing));
  return std::move(keeper).Finish(plan.keeper, logic, [&](internal::Node node) {
    return internal::AddJoin(*left.stream.graph, plan, lefts, rights, std::move(node));
  });
}

}  // namespace

RowStream JoinInterval(const StateSpec& spec, const Feed& left, const Feed& right, JoinType type,
                       int64_t lower_us, int64_t upper_us) {
  const Between bounds{absl::Microseconds(internal::RoundDown(lower_us, 1000)),
                       absl::Microseconds(internal::RoundUp(upper_us, 1000))};
  const auto finer = [=](int64_t apart_ms, std::string_view first, std::string_view second) {
    const int64_t apart = apart_ms * 1000 + MicrosecondsIn(second) - MicrosecondsIn(first);
    return apart >= lower_us && apart <= upper_us;
  };
  const auto packing = [type](const Feed& feed, Side side) {
    return Packing{side, !internal::KeepsUnmatched(type, side),
                   MicrosecondsPrefix(feed.time.value())};
  };
  return Join(spec, internal::PlanIntervalJoin(type, bounds, finer), left, right,
              packing(left, Side::kLeft), packing(right, Side::kRight), /*right_is_table=*/false);
}

RowStream JoinRunning(const StateSpec& spec, const Feed& left, const Feed& right) {
  const absl::Duration time_to_live =
      spec.time_to_live_ms ? absl::Milliseconds(*spec.time_to_live_ms) : absl::InfiniteDuration();
  return Join(spec, internal::PlanRunningJoin(time_to_live), left, right, {.drops_null_keys = true},
              {.drops_null_keys = true}, /*right_is_table=*/false);
}

RowStream JoinTable(const StateSpec& spec, const Feed& left, const Feed& changes, JoinType type,
                    size_t deletes) {
  const auto as_optional = [deletes, key = changes.key](const Row& row, const Record* /*record*/,
                                                        std::string& out) {
    for (const size_t index : key) {
      if (const columns::ColumnView& column = row.columns.child(index); column.IsNull(row.index)) {
        throw std::runtime_error("its primary key is NULL, in column '" + column.type().name + "'");
      }
    }
    const bool has_row = !row.columns.child(deletes).Get<bool>(row.index);
    out += has_row ? '\1' : '\0';
    return has_row;
  };
  return Join(spec, left.time ? internal::PlanAsOfJoin(type) : internal::PlanLatestJoin(type), left,
              changes, {.drops_null_keys = type == JoinType::kInner}, {.prefix = as_optional},
              /*right_is_table=*/true);
}

}  // namespace weir::python
