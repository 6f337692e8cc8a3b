// DISTINCT, and deduplication that keeps the first row. A key has one cell. It is empty once the
// key's row has been emitted, and until then has the best row so far, with its rank in front.

#include "api/operators/due_times.h"
#include "python/native/sql/operators.h"
#include "weir/internal/event_time_operators.h"

namespace weir::python {
namespace {

using internal::ByteReader;
using internal::StateCell;

constexpr int kWaitingClock = 0;
constexpr int kEmittedClock = 1;

struct FirstRowPlan {
  StoredRow row;
  bool waits = false;
  bool keys_have_times = false;
  std::optional<int64_t> time_to_live_ms;
};

void KeepFirstRows(const FirstRowPlan& plan, const internal::ByteBatch& batch, RowsOut& out) {
  internal::StateTable& table = batch.task.state();
  const internal::BatchTimes& times = batch.times;
  const auto emit = [&](std::string_view key, int64_t time, ByteReader row) {
    table.Put(
        {key, 0, "", internal::DueOn(kEmittedClock, plan.keys_have_times ? time : times.until)});
    row.Sized();
    plan.row.Unpack(row.rest(), out.columns());
    out.EndRow();
  };
  for (const internal::ByteRow& row : batch.Rows()) {
    const std::optional<StateCell> cell = table.Get(row.key, 0);
    if (cell &&
        (cell->value.empty() || ByteReader(row.bytes).Sized() <= ByteReader(cell->value).Sized())) {
      continue;
    }
    if (plan.waits) {
      table.Put({row.key, 0, row.bytes, internal::DueOn(kWaitingClock, row.time)});
    } else {
      emit(row.key, row.time, ByteReader(row.bytes));
    }
  }
  if (const int64_t closing = internal::ClosingTime(times); closing != internal::kNoTime) {
    internal::ForEachDueOn(table, kWaitingClock, closing - 1, [&](const StateCell& cell) {
      emit(cell.key, 0, ByteReader(cell.value));
    });
  }
  const auto erase = [&table](const StateCell& cell) { table.Erase(cell.key, 0); };
  if (plan.keys_have_times && times.watermark != internal::kNoTime) {
    internal::ForEachDueOn(table, kEmittedClock, times.watermark - 1, erase);
  } else if (plan.time_to_live_ms) {
    internal::ForEachDueOn(table, kEmittedClock, times.until - *plan.time_to_live_ms, erase);
  }
}

}  // namespace

RowStream KeepFirst(const StateSpec& spec, const Feed& feed, std::vector<SortKey> order) {
  const FirstRowPlan plan{feed.row, !order.empty(), order.empty() && feed.time,
                          spec.time_to_live_ms};
  Keeper keeper("first rows", spec, feed);
  (plan.waits ? feed.row : StoredRow()).Describe("value", /*from_start=*/false, keeper.parts);
  return std::move(keeper).Finish(
      plan.waits ? "the first row by time" : "the first row to come",
      [plan](const internal::ByteBatch& batch, RowsOut& out) { KeepFirstRows(plan, batch, out); },
      AddPacker(feed, {.prefix = RankPrefix(std::move(order), /*last_wins=*/false)}));
}

}  // namespace weir::python
