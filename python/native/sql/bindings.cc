// python/weir/_native.pyi declares these.

#include "python/native/bindings.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <utility>

#include "python/native/arrow.h"
#include "python/native/sql/operators.h"

namespace weir::python {
namespace {

void BindSpecs(nb::module_& module) {
  using Index = std::optional<size_t>;
  const nb::arg any;
  const auto maybe = nb::arg().none();
  nb::enum_<Clock>(module, "Clock")
      .value("none", Clock::kNone)
      .value("event", Clock::kEventTime)
      .value("batch", Clock::kBatchTime);
  nb::enum_<JoinType>(module, "JoinType")
      .value("INNER", JoinType::kInner)
      .value("LEFT", JoinType::kLeftOuter)
      .value("RIGHT", JoinType::kRightOuter)
      .value("FULL", JoinType::kFullOuter);
  nb::enum_<TotalKind>(module, "TotalKind")
      .value("count_rows", TotalKind::kCountRows)
      .value("count", TotalKind::kCount)
      .value("count_distinct", TotalKind::kCountDistinct)
      .value("sum", TotalKind::kSum)
      .value("avg", TotalKind::kAvg)
      .value("var_samp", TotalKind::kVarSamp)
      .value("var_pop", TotalKind::kVarPop)
      .value("min", TotalKind::kMin)
      .value("max", TotalKind::kMax);
  nb::class_<TotalSpec>(module, "TotalSpec")
      .def(nb::init<std::string, TotalKind, size_t, size_t>());
  nb::class_<SortKey>(module, "SortKey").def(nb::init<size_t, bool, bool>());
  nb::class_<Windows>(module, "Windows").def(nb::init<int64_t, int64_t, bool>());
  nb::class_<StoredRow::Field>(module, "Field").def(nb::init<size_t, std::string, bool>());
  nb::class_<StateSpec>(module, "StateSpec")
      .def(nb::init<std::string, std::string, internal::TypeParts, Clock, int64_t,
                    std::optional<int64_t>>(),
           any, any, any, any, any, maybe);
  nb::class_<Feed>(module, "Feed")
      .def(
          "__init__",
          [](Feed* self, const RowStream& stream, std::vector<size_t> key, Index time,
             const std::vector<StoredRow::Field>& fields) {
            new (self) Feed{stream, std::move(key), time, StoredRow(stream.type, fields)};
          },
          any, any, maybe, any);
}

}  // namespace

void BindSql(nb::module_& module) {
  BindSpecs(module);
  module.def("show", [](const RowStream& stream, std::string sql) {
    stream.graph->nodes[stream.node].sql = std::move(sql);
  });
  module.def("pick", [](const RowStream& stream, std::vector<size_t> picked, nb::handle schema) {
    return Pick(stream, std::move(picked), TypeFromPython(schema));
  });
  module.def("evaluate", [](const RowStream& stream, nb::object function, nb::handle schema,
                            bool gathers, int64_t growth) {
    return Evaluate(stream, Keep(std::move(function)), TypeFromPython(schema), gathers, growth);
  });
  module.def("aggregate", Aggregate, nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
  module.def("hold_windows", HoldWindows);
  module.def("rank", Rank);
  module.def("keep_first", KeepFirst);
  module.def("join_interval", JoinInterval);
  module.def("join_running", JoinRunning);
  module.def("join_table", JoinTable);
}

}  // namespace weir::python
