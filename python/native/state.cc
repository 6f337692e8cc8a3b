// process_by_key. The state's cells are those of the C++ ProcessByKey, with a value, a list and a
// map of JSON texts for each key.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <variant>
#include <vector>

#include "api/columns/builder.h"
#include "api/columns/row_codec.h"
#include "python/native/arrow.h"
#include "python/native/bindings.h"
#include "python/native/event_time.h"
#include "python/native/function.h"
#include "python/native/key_columns.h"
#include "python/native/rows.h"
#include "weir/internal/byte_rows.h"
#include "weir/internal/key_cells.h"

namespace weir::python {
namespace {

using internal::ByteRow;

constexpr int kValuePart = 0;
constexpr int kListPart = 1;
constexpr int kMapPart = 2;

class RowPacker final : public internal::Consumer<Rows> {
 public:
  RowPacker(const internal::Wiring& wiring, const KeyColumns& key, std::optional<size_t> time)
      : task_(wiring.task), node_(wiring.node), out_(wiring.children), key_(key), time_(time) {}

  void operator()(const Rows& rows) override {
    ForEachRow(task_, node_, rows, {rows.type, *rows.array}, [this](const Row& row) {
      bytes_.clear();
      columns::PackValue(row.columns, row.index, bytes_);
      const int64_t time = time_ ? EventTimeOf(row, *time_) : internal::kNoTime;
      out_.Emit({key_.Encode(row, scratch_), internal::Side::kLeft, time, bytes_});
    });
  }

 private:
  internal::TaskServices& task_;
  internal::NodeId node_;
  internal::Downstream<ByteRow> out_;
  const KeyColumns& key_;
  std::optional<size_t> time_;
  std::string scratch_;
  std::string bytes_;
};

struct KeyedPlan {
  Function function;
  KeyColumns key;
  columns::Type in;
  columns::Type out;
  bool timed = false;
  std::optional<int64_t> time_to_live_ms;
};

// What Python sees of a task's state. Python may keep it for longer than the task lasts.
class Cells {
 public:
  Cells(internal::KeyCells& cells, const KeyedPlan& plan, std::span<const ByteRow> rows)
      : cells_(&cells), plan_(plan), rows_(rows) {}

  internal::KeyCells* operator->() const {
    if (cells_ != nullptr) return cells_;
    throw TaskError("a KeyContext is valid only during the call that received it");
  }

  void BeginRow(size_t index) const { (*this)->BeginRow(rows_[index].key, rows_[index].time); }
  nb::object Key() const {
    const std::string_view bytes = (*this)->key();
    return plan_.key.Decode(bytes);
  }
  internal::KeyCells* WithEventTime() const {
    internal::KeyCells* cells = operator->();
    if (plan_.timed) return cells;
    throw TaskError(
        "these rows have no event time; call with_event_time just before process_by_key, or give "
        "the timer the clock 'batch_time'");
  }
  void Close() { cells_ = nullptr; }

 private:
  internal::KeyCells* cells_;
  const KeyedPlan& plan_;
  std::span<const ByteRow> rows_;
};

// Calls `function(cells, batch, may_skip)` for the rows, and then with no batch for the timers. It
// returns a KeyedOutcome of weir/state.py.
class KeyedCaller final : public internal::Consumer<std::string_view> {
 public:
  KeyedCaller(const internal::Wiring& wiring, const KeyedPlan& plan)
      : plan_(plan),
        out_(wiring.children),
        guard_(wiring),
        batch_{wiring.task, wiring.event_times(), wiring.lag.late_rows},
        cells_(wiring, plan.timed, plan.time_to_live_ms) {}

  void operator()(const std::string_view& bucket) override { batch_.buckets.push_back(bucket); }

  void EndPartition(const PartitionContext& /*partition*/) override {
    const std::vector<ByteRow> all = batch_.Rows();
    columns::ColumnBuilder builder(plan_.in);
    for (std::span<const ByteRow> rest = all; !rest.empty();) {
      size_t count = 0;
      for (size_t bytes = 0; count < rest.size() && count < kBatchRows && bytes < kBatchBytes;) {
        internal::ByteReader in(rest[count++].bytes);
        bytes += in.size();
        columns::UnpackValue(in, builder);
      }
      Call(rest.first(count), builder.Finish());
      rest = rest.subspan(count);
    }
    Call({}, nullptr);
  }

 private:
  void Call(std::span<const ByteRow> rows, const columns::Array& array) {
    using Rejection = std::tuple<std::string, std::variant<int64_t, std::string>, std::string>;
    std::vector<columns::Array> results;
    std::vector<Rejection> rejected;
    WithPython([&] {
      const nb::object cells = nb::cast(Cells(cells_, plan_, rows));
      const absl::Cleanup close = [&cells] { nb::cast<Cells&>(cells).Close(); };
      const nb::object batch = array ? RowsToPython(array, plan_.in) : nb::none();
      const nb::object outcome = (*plan_.function)(cells, batch, guard_.skips());
      for (const nb::handle result : outcome.attr("batches")) {
        results.push_back(RowsFromPython(result, plan_.out));
      }
      rejected = nb::cast<std::vector<Rejection>>(outcome.attr("rejected"));
    });
    for (const auto& [key, row, why] : rejected) {
      const int64_t* index = std::get_if<int64_t>(&row);
      guard_.Reject({key, index != nullptr ? Row{{plan_.in, *array}, *index}.text()
                                           : std::get<std::string>(row)},
                    why);
    }
    for (columns::Array& result : results) out_.Emit({plan_.out, std::move(result)});
  }

  const KeyedPlan& plan_;
  internal::Downstream<Rows> out_;
  internal::RowGuard guard_;
  internal::ByteBatch batch_;
  internal::KeyCells cells_;
};

internal::StateNode StateOf(const KeyColumns& key) {
  return {{{"operator", "states and timers by key"},
           {"key", key.Describe()},
           {"value.0", "ValueState"},
           {"value.0.item", "json"},
           {"value.1", "ListState"},
           {"value.1.item", "json"},
           {"value.2", "MapState"},
           {"value.2.item", "tuple of 2"},
           {"value.2.item.0", "string"},
           {"value.2.item.1", "json"}}};
}

RowStream ProcessByKey(const RowStream& stream, std::string name, std::vector<size_t> key,
                       std::optional<size_t> time, nb::object function, nb::handle schema,
                       std::optional<int64_t> lifetime_ms) {
  constexpr const char* kVerb = "process_by_key";
  internal::Graph& graph = *stream.graph;
  const bool timed = time.has_value();
  if (lifetime_ms) internal::TimeToLive(absl::Milliseconds(*lifetime_ms));
  const KeyedPlan plan{Keep(std::move(function)),
                       KeyColumns(stream.type, std::move(key)),
                       stream.type,
                       TypeFromPython(schema),
                       timed,
                       lifetime_ms};
  const internal::NodeId packed =
      stream.Add<RowPacker, ByteRow>({.verb = kVerb, .timed = timed}, plan.key, time);
  const RowStream shuffle{&graph, internal::AddByteShuffle(graph, kVerb, {packed}), {}};
  return {&graph,
          shuffle.Add<KeyedCaller, Rows>(
              {.kind = StateOf(plan.key),
               .verb = kVerb,
               .name = std::move(name),
               .time_use = timed ? std::optional(internal::TimeUse()) : std::nullopt,
               .limits = internal::DescribeTimeToLive(lifetime_ms),
               .emits = EdgeOf(plan.out)},
              plan),
          plan.out};
}

std::string Sized(std::string_view text) {
  std::string bytes;
  internal::AppendSized(text, bytes);
  return bytes;
}

std::optional<std::string_view> Unsized(std::optional<std::string_view> bytes) {
  return bytes ? std::optional(internal::ByteReader(*bytes).Sized()) : std::nullopt;
}

Timer TimerAt(int64_t time_ms, bool in_event_time) {
  return {time_ms, in_event_time ? TimeDomain::kEventTime : TimeDomain::kBatchTime};
}

}  // namespace

void BindState(nb::module_& module) {
  module.def("process_by_key", ProcessByKey, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(),
             nb::arg(), nb::arg(), nb::arg().none());

  using Text = std::string_view;
  nb::class_<Cells>(module, "Cells")
      .def("begin_row", &Cells::BeginRow)
      .def("key", &Cells::Key)
      .def("undo", [](const Cells& cells) { cells->Undo(); })
      .def("end_batch",
           [](const Cells& cells, const nb::callable& fire) {
             cells->EndBatch([&](const Timer& timer) {
               fire(timer.time_ms, timer.domain == TimeDomain::kEventTime);
             });
           })
      .def("event_time", [](const Cells& cells) { return cells.WithEventTime()->event_time(); })
      .def("batch_time", [](const Cells& cells) { return cells->times().until; })
      .def("set_timer",
           [](const Cells& cells, int64_t ms, bool event) {
             if (event) cells.WithEventTime();
             cells->SetTimer(TimerAt(ms, event));
           })
      .def("delete_timer", [](const Cells& cells, int64_t ms,
                              bool event) { cells->DeleteTimer(TimerAt(ms, event)); })
      .def("value", [](const Cells& cells) { return Unsized(cells->Value(kValuePart)); })
      .def("set_value", [](const Cells& cells, Text it) { cells->SetValue(kValuePart, Sized(it)); })
      .def("clear_value", [](const Cells& cells) { cells->Clear(kValuePart); })
      .def("list_size", [](const Cells& cells) { return cells->Size(kListPart); })
      .def("item", [](const Cells& cells, int64_t i) { return Unsized(cells->Item(kListPart, i)); })
      .def("append", [](const Cells& cells, Text it) { cells->Append(kListPart, Sized(it)); })
      .def("pop_front", [](const Cells& cells) { cells->PopFront(kListPart); })
      .def("clear_list", [](const Cells& cells) { cells->Clear(kListPart); })
      .def("map_size", [](const Cells& cells) { return cells->Size(kMapPart); })
      .def("map_key",
           [](const Cells& cells, int64_t i) { return Unsized(cells->Item(kMapPart, i)); })
      .def("find", [](const Cells& cells, Text key) { return Unsized(cells->Find(kMapPart, key)); })
      .def("insert",
           [](const Cells& cells, Text key, Text it) { cells->Insert(kMapPart, key, Sized(it)); })
      .def("remove", [](const Cells& cells, Text key) { cells->Remove(kMapPart, key); })
      .def("clear_map", [](const Cells& cells) { cells->Clear(kMapPart); });
}

}  // namespace weir::python
