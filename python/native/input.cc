#include "python/native/input.h"

#include <simdjson.h>

#include <memory>
#include <stdexcept>
#include <string>
#include <utility>

#include "common/status.h"
#include "connectors/formats/blame.h"
#include "python/native/errors.h"
#include "python/native/held_records.h"

namespace weir::python {
namespace {

using columns::ColumnBuilder;

absl::Status DecodePart(columns::Decoder& decoder, std::string_view bytes, ColumnBuilder& rows) {
  if (bytes.data() != nullptr) [[likely]]
    return decoder.Decode(bytes, rows);
  for (ColumnBuilder& column : rows.children()) {
    if (!column.type().nullable) {
      return Error(Code::kOutOfRange, "it is null, and column '{}' is not nullable",
                   column.type().name);
    }
    column.AppendNull();
  }
  rows.EndStruct();
  return absl::OkStatus();
}

void AppendHeaders(const Record& record, ColumnBuilder& list) {
  ColumnBuilder& entries = list.child(0);
  for (const Header& header : record.headers()) {
    if (!simdjson::validate_utf8(header.name)) {
      throw std::runtime_error("the name of one of the record's headers is not UTF-8");
    }
    entries.child(0).AppendBytes(header.name);
    header.value ? entries.child(1).AppendBytes(*header.value) : entries.child(1).AppendNull();
    entries.EndStruct();
  }
  list.EndList();
}

void AppendMetadata(Metadata what, const Record& record, ColumnBuilder& column) {
  switch (what) {
    case Metadata::kTopic:
      return column.AppendBytes(record.topic());
    case Metadata::kPartition:
      return column.Append<int32_t>(record.partition().value());
    case Metadata::kOffset:
      return column.Append<int64_t>(record.offset().value());
    case Metadata::kTimestamp:
      return record.timestamp_ms() == -1 ? column.AppendNull()
                                         : column.Append(record.timestamp_ms());
    case Metadata::kHeaders:
      return AppendHeaders(record, column);
    case Metadata::kTombstone:
      return column.Append(!record.has_value());
  }
}

// What a slot keeps from task to task.
struct Decoders {
  explicit Decoders(const RecordLayout& layout)
      : value(OrRaise(layout.value.format->NewDecoder(layout.value.type))),
        key(layout.key.format ? OrRaise(layout.key.format->NewDecoder(layout.key.type)) : nullptr) {
  }

  std::unique_ptr<columns::Decoder> value;
  std::unique_ptr<columns::Decoder> key;
  HeldRecords held;  // Empty between tasks, and kept for its memory.
};

class RecordDecoder final : public internal::Consumer<Record> {
 public:
  RecordDecoder(const internal::Wiring& wiring, const RecordLayout& layout)
      : task_(wiring.task),
        out_(wiring.children),
        layout_(layout),
        decoders_(wiring.PerSlot<Decoders>([&] { return Decoders(layout); })),
        skips_tombstones_(layout.value.format->skips_tombstones()),
        keeps_contents_(task_.skips_bad_records()) {}

  void operator()(const Record& record) override {
    if (skips_tombstones_ && !record.has_value()) return;
    try {
      Append(record);
    } catch (...) {
      for (ColumnBuilder* part : {&values_, &keys_, &metadata_}) part->Truncate(rows_);
      throw;
    }
    held_.Add(record, keeps_contents_);
    if (++rows_ == kBatchRows || BytesSoFar(record) >= kBatchBytes) Flush();
  }

  void EndPartition(const PartitionContext& /*partition*/) override {
    if (rows_ > 0) Flush();
  }

 private:
  void Append(const Record& record) {
    formats::ThrowIfError(DecodePart(*decoders_.value, record.value(), values_),
                          "the record's value: ");
    if (decoders_.key != nullptr) {
      const bool wanted = !layout_.keys_of_tombstones_only || !record.has_value();
      formats::ThrowIfError(
          DecodePart(*decoders_.key, wanted ? record.key() : std::string_view(), keys_),
          "the record's key: ");
    } else {
      keys_.EndStruct();
    }
    for (size_t i = 0; i < layout_.metadata.size(); ++i) {
      AppendMetadata(layout_.metadata[i], record, metadata_.child(i));
    }
    metadata_.EndStruct();
  }

  // Those of the records. A small record can make large columns, so now and then they count too.
  size_t BytesSoFar(const Record& record) {
    const internal::RecordData& data = record.internal_data();
    bytes_ += data.key.size() + data.value.size() + data.headers.size();
    return rows_ % 16 == 0 ? std::max(bytes_, values_.Bytes() + keys_.Bytes()) : bytes_;
  }

  void Flush() {
    std::vector<columns::Array> arrays;
    for (ColumnBuilder* part : {&values_, &keys_, &metadata_}) {
      const columns::Array whole = part->Finish();
      for (int64_t i = 0; i < whole->n_children; ++i)
        arrays.emplace_back(whole, whole->children[i]);
    }
    task_.SetRecord(nullptr);  // What fails from here on is not the last record's doing.
    bytes_ = 0;
    const Rows rows{layout_.row, columns::StructOf(std::exchange(rows_, 0), std::move(arrays)),
                    held_.All()};
    internal::OrFailTask([&] { out_.Emit(rows); });
    held_.Clear();
  }

  internal::TaskServices& task_;
  internal::Downstream<Rows> out_;
  const RecordLayout& layout_;
  Decoders& decoders_;
  const bool skips_tombstones_;
  const bool keeps_contents_;
  ColumnBuilder values_{layout_.value.type};
  ColumnBuilder keys_{layout_.key.type};
  ColumnBuilder metadata_{layout_.metadata_type};
  HeldRecords& held_ = decoders_.held;
  int64_t rows_ = 0;
  size_t bytes_ = 0;
};

}  // namespace

RowStream AddKafkaInput(internal::Graph& graph, internal::InputNode input, RecordLayout layout) {
  const Decoders check(layout);
  std::string name = input.kafka.name;
  RowStream stream{&graph, internal::AddInput(graph, std::move(name), std::move(input)),
                   layout.row};
  stream.node = stream.Add<RecordDecoder, Rows>({.verb = "decode", .emits = EdgeOf(stream.type)},
                                                std::move(layout));
  return stream;
}

}  // namespace weir::python
