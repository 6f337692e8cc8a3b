// From Kafka's records to Rows.

#ifndef WEIR_PYTHON_NATIVE_INPUT_H_
#define WEIR_PYTHON_NATIVE_INPUT_H_

#include <cstdint>
#include <vector>

#include "connectors/formats/formats.h"
#include "python/native/rows.h"

namespace weir::python {

// What a record has besides its key and value.
enum class Metadata : uint8_t { kTopic, kPartition, kOffset, kTimestamp, kHeaders, kTombstone };

// A row has the value's columns, then the key's, and then one for each item of `metadata`.
struct RecordLayout {
  struct Part {
    formats::FormatPtr format;  // Null if the job does not read it.
    columns::Type type;
  };

  Part value;
  Part key;
  std::vector<Metadata> metadata;
  columns::Type metadata_type;
  columns::Type row;
  bool keys_of_tombstones_only = false;  // For other records, the key's columns are null.
};

// Throws std::invalid_argument if a format cannot give its columns.
RowStream AddKafkaInput(internal::Graph& graph, internal::InputNode input, RecordLayout layout);

}  // namespace weir::python

#endif  // WEIR_PYTHON_NATIVE_INPUT_H_
