// Inputs, and the operators that hand whole batches to Python.

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "python/native/arrow.h"
#include "python/native/bindings.h"
#include "python/native/function.h"
#include "python/native/input.h"
#include "python/native/rows.h"
#include "weir/job.h"

namespace weir::python {
namespace {

// Calls `function(batch, may_skip)`, which returns an Outcome of weir/_calls.py.
class BatchCaller final : public internal::Consumer<Rows> {
 public:
  BatchCaller(const internal::Wiring& wiring, const Function& function, const columns::Type& type)
      : task_(wiring.task),
        node_(wiring.node),
        out_(wiring.children),
        function_(function),
        type_(type) {}

  void operator()(const Rows& rows) override {
    if (out_.empty()) return;
    std::vector<columns::Array> results;
    std::vector<size_t> origins;
    std::map<int64_t, std::string> rejected;
    WithPython([&] {
      const nb::object outcome =
          (*function_)(RowsToPython(rows.array, rows.type), MaySkip(task_, rows));
      for (const nb::handle batch : outcome.attr("batches")) {
        results.push_back(RowsFromPython(batch, type_));
      }
      origins = nb::cast<std::vector<size_t>>(outcome.attr("origins"));
      rejected = nb::cast<std::map<int64_t, std::string>>(outcome.attr("rejected"));
    });
    const columns::ColumnView view(rows.type, *rows.array);
    for (const auto& [index, why] : rejected) Reject(task_, node_, rows, {view, index}, why);
    std::vector<const Record*> records;
    if (!rows.records.empty()) {
      for (const size_t origin : origins) records.push_back(rows.records[origin]);
    }
    for (columns::Array& result : results) out_.Emit({type_, std::move(result), records});
  }

 private:
  internal::TaskServices& task_;
  internal::NodeId node_;
  internal::Downstream<Rows> out_;
  const Function& function_;
  const columns::Type& type_;
};

// Calls `function(batches, batch id, batch time, topic, partition, offsets)` at a partition's end.
class EffectCaller final : public internal::Consumer<Rows> {
 public:
  EffectCaller(const internal::Wiring& /*wiring*/, const Function& function,
               const columns::Type& type)
      : function_(function), type_(type) {}

  void operator()(const Rows& rows) override { held_.push_back(rows.array); }

  void EndPartition(const PartitionContext& partition) override {
    if (held_.empty()) return;
    WithPython([&] {
      nb::list batches;
      for (const columns::Array& rows : held_) batches.append(RowsToPython(rows, type_));
      const OffsetRange range = partition.range.value_or(OffsetRange());
      (*function_)(batches, partition.batch.id.value(), absl::ToUnixMillis(partition.batch.time),
                   range.source.topic, partition.index, range.from.value(), range.until.value());
    });
    held_.clear();
  }

 private:
  const Function& function_;
  const columns::Type& type_;
  std::vector<columns::Array> held_;
};

class Passer final : public internal::Consumer<Rows> {
 public:
  explicit Passer(const internal::Wiring& wiring) : out_(wiring.children) {}
  void operator()(const Rows& rows) override { out_.Emit(rows); }

 private:
  internal::Downstream<Rows> out_;
};

RowStream ReadKafka(Job& job, nb::handle options, formats::FormatPtr value_format, nb::handle value,
                    formats::FormatPtr key_format, nb::handle key,
                    const std::vector<Metadata>& metadata, nb::handle metadata_schema,
                    nb::handle row) {
  const auto text = [&](const char* name) { return nb::cast<std::string>(options[name]); };
  KafkaOptions kafka{.name = text("name"),
                     .brokers = text("brokers"),
                     .topics = nb::cast<std::vector<std::string>>(options["topics"]),
                     .topic_pattern = text("topic_pattern"),
                     .group = text("group")};
  if (!text("mode").empty())
    kafka.mode = text("mode") == "direct" ? Mode::kDirect : Mode::kReceiver;
  const bool table = nb::cast<bool>(options["is_table"]);
  if (table) kafka.start = kEarliest;
  return AddKafkaInput(job.internal_graph(), {.kafka = std::move(kafka), .table = table},
                       {{std::move(value_format), TypeFromPython(value)},
                        {std::move(key_format), TypeFromPython(key)},
                        metadata,
                        TypeFromPython(metadata_schema),
                        TypeFromPython(row),
                        nb::cast<bool>(options["keys_of_tombstones_only"])});
}

RowStream Call(const RowStream& stream, std::string verb, nb::object function, nb::handle schema) {
  const columns::Type type = TypeFromPython(schema);
  return {stream.graph,
          stream.Add<BatchCaller, Rows>({.verb = std::move(verb), .emits = EdgeOf(type)},
                                        Keep(std::move(function)), type),
          type};
}

RowStream Unite(const RowStream& first, const RowStream& second) {
  if (first.type != second.type) {
    throw std::invalid_argument("union needs two streams with the same columns, and these have " +
                                Describe(first.type) + " and " + Describe(second.type));
  }
  const internal::NodeId both =
      first.Add<Passer, Rows>({.verb = "union", .emits = EdgeOf(first.type)});
  internal::AddParent(*first.graph, both, second.node);
  return {first.graph, both, first.type};
}

}  // namespace

void BindGraph(nb::module_& module) {
  nb::enum_<Metadata>(module, "Metadata")
      .value("topic", Metadata::kTopic)
      .value("partition", Metadata::kPartition)
      .value("offset", Metadata::kOffset)
      .value("timestamp", Metadata::kTimestamp)
      .value("headers", Metadata::kHeaders)
      .value("tombstone", Metadata::kTombstone);

  nb::class_<Job>(module, "Job")
      .def("default_topics", [](const Job& job) { return job.internal_graph().default_topics; })
      .def("counter", &Job::NewCounter)
      .def("warn",
           [](Job& job, std::string text) {
             job.internal_graph().warnings.push_back(std::move(text));
           })
      .def("kafka", ReadKafka, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(),
           nb::arg(), nb::arg(), nb::arg());

  nb::class_<RowStream>(module, "Stream")
      .def_prop_ro("schema", [](const RowStream& stream) { return TypeToPython(stream.type); })
      .def("call", Call)
      .def("union", Unite)
      .def("for_each_partition", [](const RowStream& stream, nb::object function) {
        stream.Add<EffectCaller, void>(
            {.kind = internal::EffectNode(), .verb = "for_each_partition"},
            Keep(std::move(function)), stream.type);
      });

  nb::class_<Counter>(module, "Counter").def("add", &Counter::Add);
  // So that calls whose results are thrown away count for nothing.
  module.def("counts", [] {
    return std::vector<int64_t>(internal::task_counters.begin(), internal::task_counters.end());
  });
  module.def("set_counts", [](const std::vector<int64_t>& counts) {
    std::copy_n(counts.begin(), std::min(counts.size(), internal::task_counters.size()),
                internal::task_counters.begin());
  });
}

}  // namespace weir::python
