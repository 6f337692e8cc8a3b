// Turns each row into what one of Weir's sinks takes.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "python/native/bindings.h"
#include "python/native/row_writer.h"
#include "python/native/rows.h"
#include "weir/file_sink.h"
#include "weir/internal/operators.h"
#include "weir/kafka_sink.h"
#include "weir/postgres.h"

namespace weir::python {
namespace {

namespace nb = nanobind;
using Indexes = std::vector<size_t>;
using FormatAndColumns = std::pair<std::optional<formats::FormatPtr>, Indexes>;

// Hands a sink what a Maker makes of each row.
template <typename Maker>
class Converter final : public internal::Consumer<Rows> {
 public:
  Converter(const internal::Wiring& wiring, const typename Maker::Layout& layout)
      : task_(wiring.task),
        node_(wiring.node),
        maker_(wiring.PerSlot<Maker>([&] { return Maker(layout); })),
        out_(wiring.children) {}

  void operator()(const Rows& rows) override {
    if (out_.empty()) return;  // A replay has turned the output off.
    const columns::ColumnView view(rows.type, *rows.array);
    maker_.Begin(view, task_.Partition());
    ForEachRow(task_, node_, rows, view, [this](const Row& row) { out_.Emit(maker_.Make(row)); });
  }

 private:
  internal::TaskServices& task_;
  internal::NodeId node_;
  Maker& maker_;
  internal::Downstream<typename Maker::Out> out_;
};

template <typename Maker, typename SinkRow>
void WriteThrough(const RowStream& stream, std::string name, typename Maker::Layout layout,
                  const std::shared_ptr<Sink<SinkRow>>& sink) {
  using Out = typename Maker::Out;
  const Maker check(layout);
  const internal::NodeId rows =
      stream.Add<Converter<Maker>, Out>({.verb = "encode"}, std::move(layout));
  internal::AddNode(*stream.graph, rows,
                    internal::WriteNode<Out>(std::move(name), sink, sink.get()));
}

class KafkaRowMaker {
 public:
  using Out = KafkaRow;
  struct Layout {
    Selection value;
    std::optional<Selection> key;
    std::optional<size_t> topic;      // Text.
    std::optional<size_t> timestamp;  // A timestamp in any unit.
    std::optional<size_t> headers;    // A list of structs of a name and a value.
    std::optional<size_t> tombstone;  // A bool.
  };

  explicit KafkaRowMaker(const Layout& layout) : layout_(layout), value_(layout.value) {
    if (layout.key) key_.emplace(*layout.key);
  }

  void Begin(const columns::ColumnView& rows, size_t partition) {
    value_.Begin(rows);
    if (key_) key_->Begin(rows);
    out_.origin = PartitionId(static_cast<int32_t>(partition));
  }

  const KafkaRow& Make(const Row& row) {
    out_.value = IsTombstone(row) ? std::nullopt : value_.Write(row.index);
    if (key_) out_.key = key_->Write(row.index);
    if (layout_.topic) {
      const columns::ColumnView& topics = row.columns.child(*layout_.topic);
      out_.topic.reset();
      if (!topics.IsNull(row.index)) out_.topic = topics.Bytes(row.index);
    }
    if (layout_.timestamp) {
      out_.timestamp_ms = MillisecondsOf(row.columns.child(*layout_.timestamp), row.index);
    }
    if (layout_.headers) SetHeaders(row.columns.child(*layout_.headers), row.index);
    return out_;
  }

 private:
  bool IsTombstone(const Row& row) const {
    if (!layout_.tombstone) return false;
    const columns::ColumnView& column = row.columns.child(*layout_.tombstone);
    return !column.IsNull(row.index) && column.Get<bool>(row.index);
  }

  void SetHeaders(const columns::ColumnView& lists, int64_t index) {
    out_.headers.clear();
    if (lists.IsNull(index)) return;
    const columns::ColumnView& headers = lists.child(0);
    for (auto [i, end] = lists.Items(index); i < end; ++i) {
      if (headers.IsNull(i) || headers.child(0).IsNull(i)) {
        throw std::runtime_error("a header has no name");
      }
      Header& header = out_.headers.emplace_back(Header{headers.child(0).Bytes(i), std::nullopt});
      if (!headers.child(1).IsNull(i)) header.value = headers.child(1).Bytes(i);
    }
  }

  const Layout& layout_;
  RowWriter value_;
  std::optional<RowWriter> key_;
  KafkaRow out_{KafkaMessage()};
};

std::string& TextIn(JsonObject& line) { return line.internal_text(); }
std::string& TextIn(TextRow& line) { return line.text; }

template <typename Line, bool kPartitioned>
class LineMaker {
 public:
  using Out = std::conditional_t<kPartitioned, std::pair<PartitionValues, Line>, Line>;
  struct Layout {
    Selection line;
    CellWriter::Layout folders;
  };

  explicit LineMaker(const Layout& layout) : line_(layout.line), folders_(layout.folders) {}

  void Begin(const columns::ColumnView& rows, size_t /*partition*/) {
    line_.Begin(rows);
    folders_.Begin(rows);
  }

  const Out& Make(const Row& row) {
    const std::optional<std::string_view> line = line_.Write(row.index);
    if (!line) throw std::runtime_error("a null cannot be a line of text");
    TextIn(out_.second) = *line;
    if constexpr (kPartitioned) {
      folders_.Write(row.index, out_.first);
      return out_;
    } else {
      return out_.second;
    }
  }

 private:
  static Line EmptyLine() {
    if constexpr (std::same_as<Line, TextRow>) {
      return "";
    } else {
      return {};
    }
  }

  RowWriter line_;
  CellWriter folders_;
  std::pair<PartitionValues, Line> out_{{}, EmptyLine()};
};

class SqlRowMaker {
 public:
  using Out = SqlRow;
  using Layout = CellWriter::Layout;

  explicit SqlRowMaker(const Layout& layout) : cells_(layout) {}

  void Begin(const columns::ColumnView& rows, size_t /*partition*/) { cells_.Begin(rows); }

  const SqlRow& Make(const Row& row) {
    cells_.Write(row.index, out_.values);
    return out_;
  }

 private:
  CellWriter cells_;
  SqlRow out_{std::tuple<>()};
};

class RowPrinter final : public internal::Consumer<Rows> {
 public:
  RowPrinter(const internal::Wiring& wiring, const Selection& selection)
      : task_(wiring.task), node_(wiring.node), writer_(selection) {}

  void operator()(const Rows& rows) override {
    const columns::ColumnView view(rows.type, *rows.array);
    writer_.Begin(view);
    ForEachRow(task_, node_, rows, view, [this](const Row& row) {
      task_.Print(node_, writer_.Write(row.index).value_or("null"));
    });
  }

 private:
  internal::TaskServices& task_;
  internal::NodeId node_;
  RowWriter writer_;
};

std::vector<std::string> NamesOf(const columns::Type& row, const Indexes& indexes) {
  std::vector<std::string> names;
  for (const size_t index : indexes) names.push_back(row.children.at(index).name);
  return names;
}

void WriteToKafka(const RowStream& stream, std::string name, KafkaSinkOptions options,
                  const FormatAndColumns& value, const std::optional<FormatAndColumns>& key,
                  std::optional<size_t> topic, std::optional<size_t> timestamp,
                  std::optional<size_t> headers, std::optional<size_t> tombstone) {
  KafkaRowMaker::Layout layout{
      Select(stream.type, value.first.value_or(nullptr), value.second, {options.topic}),
      std::nullopt,
      topic,
      timestamp,
      headers,
      tombstone};
  if (key)
    layout.key =
        Select(stream.type, key->first.value_or(nullptr), key->second, {options.topic, true});
  WriteThrough<KafkaRowMaker>(stream, std::move(name), std::move(layout),
                              KafkaSink(std::move(options)));
}

void WriteToFiles(const RowStream& stream, std::string name, const FileSinkOptions& options,
                  const FormatAndColumns& line, bool is_json, const Indexes& partition_by) {
  const Selection selection = Select(stream.type, line.first.value_or(nullptr), line.second, {});
  const std::vector<std::string> folders = NamesOf(stream.type, partition_by);
  const auto write = [&]<typename Line, bool kPartitioned>(const auto& sink) {
    WriteThrough<LineMaker<Line, kPartitioned>>(
        stream, std::move(name), {selection, CellWriter::Select(stream.type, partition_by)}, sink);
  };
  if (folders.empty()) {
    return is_json ? write.operator()<JsonObject, false>(JsonLinesSink(options))
                   : write.operator()<TextRow, false>(TextSink(options));
  }
  is_json ? write.operator()<JsonObject, true>(PartitionedJsonLinesSink(options, folders))
          : write.operator()<TextRow, true>(PartitionedTextSink(options, folders));
}

void WriteToPostgres(const RowStream& stream, std::string name, std::string connection,
                     std::string table, Indexes columns, std::vector<std::string> upsert_key,
                     std::optional<size_t> deletes) {
  const auto sink =
      PostgresSink({std::move(connection), std::move(table), NamesOf(stream.type, columns),
                    std::move(upsert_key), deletes.has_value()});
  if (deletes) columns.push_back(*deletes);
  WriteThrough<SqlRowMaker>(stream, std::move(name), CellWriter::Select(stream.type, columns),
                            sink);
}

void WriteToConsole(const RowStream& stream, std::string name, const FormatAndColumns& line) {
  Selection selection = Select(stream.type, line.first.value_or(nullptr), line.second, {});
  const RowWriter check(selection);
  stream.Add<RowPrinter, void>(
      {.kind = internal::EffectNode(), .verb = "Console", .name = std::move(name)},
      std::move(selection));
}

}  // namespace

void BindSinks(nb::module_& module) {
  nb::class_<KafkaSinkOptions>(module, "KafkaSinkOptions")
      .def(nb::init<>())
      .def_rw("topic", &KafkaSinkOptions::topic)
      .def_rw("brokers", &KafkaSinkOptions::brokers)
      .def_rw("other_topics", &KafkaSinkOptions::other_topics)
      .def_rw("topic_pattern", &KafkaSinkOptions::topic_pattern);
  nb::enum_<FileCompression>(module, "Compression")
      .value("none", FileCompression::kNone)
      .value("gzip", FileCompression::kGzip)
      .value("zstd", FileCompression::kZstd);
  nb::class_<FileSinkOptions>(module, "FileSinkOptions")
      .def("__init__", [](FileSinkOptions* self, std::string directory, int64_t roll_bytes,
                          int64_t roll_age_ms, FileCompression compression, int max_open_files) {
        new (self) FileSinkOptions{std::move(directory), roll_bytes,
                                   absl::Milliseconds(roll_age_ms), compression, max_open_files};
      });
  const auto maybe = nb::arg().none();
  module.def("write_to_kafka", WriteToKafka, nb::arg(), nb::arg(), nb::arg(), nb::arg(), maybe,
             maybe, maybe, maybe, maybe);
  module.def("write_to_files", WriteToFiles);
  module.def("write_to_postgres", WriteToPostgres, nb::arg(), nb::arg(), nb::arg(), nb::arg(),
             nb::arg(), nb::arg(), maybe);
  module.def("write_to_console", WriteToConsole);
}

}  // namespace weir::python
