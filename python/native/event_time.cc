// with_event_time, and SQL's WATERMARK. A row's time stays in its column, where the operators that
// go by it read it again.

#include "python/native/event_time.h"

#include <nanobind/stl/optional.h>

#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "api/columns/builder.h"
#include "api/columns/row_codec.h"
#include "python/native/bindings.h"
#include "python/native/row_writer.h"
#include "weir/internal/event_time_operators.h"

namespace weir::python {
namespace {

class LateRowFilter final : public internal::Consumer<Rows> {
 public:
  LateRowFilter(const internal::Wiring& wiring, size_t column, absl::Duration max_ahead)
      : task_(wiring.task),
        node_(wiring.node),
        out_(wiring.children),
        gate_(wiring.task, max_ahead),
        column_(column) {}

  void operator()(const Rows& rows) override {
    const columns::ColumnView view(rows.type, *rows.array);
    kept_.clear();
    ForEachRow(task_, node_, rows, view, [this](const Row& row) {
      if (gate_.Admit(EventTimeOf(row, column_))) kept_.push_back(row.index);
    });
    if (std::ssize(kept_) == rows.array->length) return out_.Emit(rows);
    if (kept_.empty()) return;
    columns::ColumnBuilder copy(rows.type);
    std::vector<const Record*> records;
    std::string bytes;
    for (const int64_t index : kept_) {
      bytes.clear();
      columns::PackValue(view, index, bytes);
      internal::ByteReader in(bytes);
      columns::UnpackValue(in, copy);
      if (!rows.records.empty()) records.push_back(rows.records[static_cast<size_t>(index)]);
    }
    out_.Emit({rows.type, copy.Finish(), records});
  }

 private:
  internal::TaskServices& task_;
  internal::NodeId node_;
  internal::Downstream<Rows> out_;
  internal::EventTimeGate gate_;
  size_t column_;
  std::vector<int64_t> kept_;
};

RowStream WithEventTime(const RowStream& stream, size_t column, int64_t max_delay_ms,
                        std::optional<int64_t> idle_after_ms) {
  EventTimeOptions options{.max_delay = absl::Milliseconds(max_delay_ms),
                           .late = LateRows::kAfterWindow};
  internal::WholeMilliseconds("max_delay", options.max_delay, 0);
  if (idle_after_ms) {
    options.idle_after = absl::Milliseconds(*idle_after_ms);
    internal::WholeMilliseconds("idle_after", options.idle_after);
  }
  return {stream.graph,
          stream.Add<LateRowFilter, Rows>({.kind = internal::TransformNode{options},
                                           .verb = "with_event_time",
                                           .emits = EdgeOf(stream.type)},
                                          column, internal::AheadLimit(*stream.graph, options)),
          stream.type};
}

}  // namespace

int64_t EventTimeOf(const Row& row, size_t column) {
  const columns::ColumnView& times = row.columns.child(column);
  if (const auto time = MillisecondsOf(times, row.index)) return internal::WithRoomToAdd(*time);
  throw std::runtime_error("its event time, in column '" + times.type().name + "', is null");
}

void BindEventTime(nanobind::module_& module) {
  using nanobind::arg;
  module.def("with_event_time", WithEventTime, arg(), arg(), arg(), arg().none());
}

}  // namespace weir::python
