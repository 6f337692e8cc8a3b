// Windows that keep their rows, for the aggregates that only DuckDB has. A session's rows are held
// under their own times, and others under the last millisecond of each of their windows.

#include "api/operators/held_rows.h"
#include "python/native/sql/operators.h"
#include "weir/internal/event_time_operators.h"

namespace weir::python {
namespace {

using internal::HeldRow;

// One batch of one lane.
class WindowHolder {
 public:
  WindowHolder(const StoredRow& row, const Windows& windows, const internal::ByteBatch& batch,
               RowsOut& out)
      : row_(row),
        windows_(windows),
        batch_(batch),
        out_(out),
        held_(batch.task.state(), internal::Side::kLeft) {}

  void Run() {
    internal::ForEachKey(NewRows(), batch_.task.state(),
                         [this](auto key, auto rows, auto /*none*/) {
                           held_.Load(key, {rows.front().time, rows.back().time});
                           held_.Merge(rows);
                           held_.Store();
                         });
    if (closing_ == internal::kNoTime) return;
    held_.ForEachKeyBefore(closing_ - reach_ + 1, [this](std::string_view key) { Close(key); });
  }

 private:
  std::vector<internal::ByteRow> NewRows() const {
    if (windows_.are_sessions()) return batch_.Rows();
    const int64_t closed = batch_.has_late_rows ? batch_.times.last_watermark : internal::kNoTime;
    std::vector<internal::ByteRow> rows;
    for (const internal::ByteRow& row : batch_.Rows()) {
      windows_.shape().ForEachStart(row.time, closed, [&](int64_t start) {
        rows.push_back({row.key, row.side, start + windows_.length - 1, row.bytes});
      });
    }
    return rows;
  }

  void Close(std::string_view key) {
    held_.Load(key, {.until = closing_ - 1});
    std::vector<HeldRow>& rows = held_.rows();
    auto first = rows.begin();
    while (first != rows.end()) {
      auto last = first;
      while (last + 1 != rows.end() && last[1].time < last->time + reach_) ++last;
      const int64_t end = last->time + reach_;
      if (end > closing_) break;
      const int64_t start = windows_.are_sessions() ? first->time : end - windows_.length;
      for (; first <= last; ++first) {
        row_.Unpack(first->bytes, out_.columns());
        out_.AppendWindow(start, end);
        out_.EndRow(/*may_cut=*/first == last);
      }
    }
    if (first == rows.begin()) return;
    rows.erase(rows.begin(), first);
    held_.Store();
  }

  const StoredRow& row_;
  const Windows& windows_;
  const internal::ByteBatch& batch_;
  RowsOut& out_;
  internal::HeldRows held_;
  const int64_t closing_ = internal::ClosingTime(batch_.times);
  // A window ends so long after the time that its last row is held under.
  const int64_t reach_ = windows_.are_sessions() ? windows_.length : 1;
};

}  // namespace

RowStream HoldWindows(const StateSpec& spec, const Feed& feed, const Windows& windows) {
  Keeper keeper("window rows", spec, feed);
  keeper.AddWindows(windows);
  feed.row.Describe("value", /*from_start=*/false, keeper.parts);
  return std::move(keeper).Finish(
      "the rows of " + windows.Describe(),
      [row = feed.row, windows](const internal::ByteBatch& batch, RowsOut& out) {
        WindowHolder(row, windows, batch, out).Run();
      },
      AddPacker(feed, {}));
}

}  // namespace weir::python
