// The operators without state.

#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>

#include <algorithm>
#include <map>
#include <memory>
#include <numeric>
#include <stdexcept>
#include <utility>

#include "python/native/arrow.h"
#include "python/native/held_records.h"
#include "python/native/sql/operators.h"

namespace weir::python {
namespace {

// Rows [first, first + count) of some columns of a batch. It shares the batch's memory.
columns::Array PartOf(const columns::Array& batch, std::span<const size_t> picked, int64_t first,
                      int64_t count) {
  std::vector<columns::Array> fields;
  for (const size_t index : picked) {
    const auto part =
        std::make_shared<std::pair<ArrowArray, columns::Array>>(*batch->children[index], batch);
    ArrowArray& column = part->first;
    if (column.null_count != 0 && count != column.length) column.null_count = -1;  // Not counted.
    column.offset += first;
    column.length = count;
    fields.emplace_back(part, &column);
  }
  return columns::StructOf(count, std::move(fields));
}

// Roughly, of the values [begin, end).
size_t BytesIn(const columns::ColumnView& column, int64_t begin, int64_t end) {
  using columns::Kind;
  const Kind kind = column.type().kind;
  size_t bytes = static_cast<size_t>(end - begin) * 8;
  if (begin == end) return bytes;
  if (kind >= Kind::kText && kind != Kind::kStruct) {
    std::tie(begin, end) = std::pair(column.Items(begin).first, column.Items(end - 1).second);
    bytes += static_cast<size_t>(end - begin);
  }
  for (const columns::ColumnView& child : column.children()) bytes += BytesIn(child, begin, end);
  return bytes;
}

class Picker final : public internal::Consumer<Rows> {
 public:
  Picker(const internal::Wiring& wiring, const std::vector<size_t>& picked,
         const columns::Type& type)
      : out_(wiring.children), picked_(picked), type_(type) {}

  void operator()(const Rows& rows) override {
    out_.Emit({type_, PartOf(rows.array, picked_, 0, rows.array->length), rows.records});
  }

 private:
  internal::Downstream<Rows> out_;
  const std::vector<size_t>& picked_;
  const columns::Type& type_;
};

struct Statement {
  Function function;
  columns::Type in;
  columns::Type result;
  columns::Type out;  // All but the last column of the result.
  std::vector<size_t> emitted;
  bool gathers = false;
  int64_t growth = 1;
};

// A statement costs DuckDB about a millisecond, however few its rows.
class Evaluator final : public internal::Consumer<Rows> {
 public:
  Evaluator(const internal::Wiring& wiring, const Statement& statement)
      : task_(wiring.task), node_(wiring.node), out_(wiring.children), statement_(statement) {}

  void operator()(const Rows& rows) override {
    const int64_t length = rows.array->length;
    const int64_t most = std::max<int64_t>(4 * kBatchRows / statement_.growth, 1);
    if (length <= most) return Add(rows);
    std::vector<size_t> all(rows.type.children.size());
    std::iota(all.begin(), all.end(), 0);
    for (int64_t first = 0; first < length; first += most) {
      const int64_t count = std::min(most, length - first);
      Add({rows.type, PartOf(rows.array, all, first, count),
           rows.records.empty()
               ? rows.records
               : rows.records.subspan(static_cast<size_t>(first), static_cast<size_t>(count))});
    }
  }

  void Finish() override {
    if (!parts_.empty()) Run({});
  }

 private:
  // What one call of Add() brought.
  struct Part {
    columns::Array array;
    int slice = 0;
    int64_t first_row = 0;
    size_t first_record = 0;
    size_t records = 0;
  };

  struct Outcome {
    columns::Array result;  // Null if it has no rows.
    std::map<int64_t, std::string> rejected;
  };

  void Add(const Rows& rows) {
    parts_.push_back({rows.array, task_.slice(), rows_, held_.size(), rows.records.size()});
    rows_ += rows.array->length;
    bytes_ += BytesIn({rows.type, *rows.array}, 0, rows.array->length);
    if (!statement_.gathers || rows_ * statement_.growth >= kBatchRows / 2 ||
        bytes_ * static_cast<size_t>(statement_.growth) >= kBatchBytes / 2) {
      return Run(rows.records);
    }
    for (const Record* record : rows.records) held_.Add(*record, task_.skips_bad_records());
  }

  Outcome Call() const {
    return WithPython([this] {
      nb::list batches;
      for (const Part& part : parts_) batches.append(RowsToPython(part.array, statement_.in));
      const nb::object outcome = (*statement_.function)(
          batches, task_.times().until, task_.skips_bad_records() || task_.skips_bad_rows());
      const nb::object results = outcome.attr("batches");
      if (nb::len(results) > 1) {
        throw TaskError(
            "a query made over 2 GiB of one column from one batch of rows; select less beside "
            "UNNEST or a fixed file, or lower --max_rate");
      }
      return Outcome{nb::len(results) > 0 ? RowsFromPython(results[0], statement_.result) : nullptr,
                     nb::cast<std::map<int64_t, std::string>>(outcome.attr("rejected"))};
    });
  }

  // `last` has the last part's records, unless they are held.
  void Run(std::span<const Record* const> last) {
    const Outcome outcome = Call();
    const std::span<const Record* const> held = held_.All();
    int64_t emitted = 0;
    for (const Part& part : parts_) {
      const bool is_held = part.first_record + part.records <= held.size();
      const Rows rows{statement_.in, part.array,
                      is_held ? held.subspan(part.first_record, part.records) : last};
      task_.Revisit(part.slice);
      RejectFrom(rows, part.first_row, outcome.rejected);
      if (outcome.result) emitted = EmitFrom(rows, part.first_row, outcome.result, emitted);
    }
    parts_.clear();
    held_.Clear();
    rows_ = 0;
    bytes_ = 0;
  }

  // Where a query is cut into stages is not its author's choice, so either flag can skip the row.
  void RejectFrom(Rows rows, int64_t first_row, const std::map<int64_t, std::string>& rejected) {
    if (!task_.skips_bad_records() && task_.skips_bad_rows()) rows.records = {};
    const columns::ColumnView view(rows.type, *rows.array);
    const auto end = rejected.lower_bound(first_row + rows.array->length);
    for (auto bad = rejected.lower_bound(first_row); bad != end; ++bad) {
      Reject(task_, node_, rows, {view, bad->first - first_row}, bad->second);
    }
  }

  // Emits the results from `begin` on that were made from these rows, and returns their end.
  int64_t EmitFrom(const Rows& rows, int64_t first_row, const columns::Array& result,
                   int64_t begin) {
    const columns::ColumnView origins(statement_.result.children.back(),
                                      *result->children[result->n_children - 1]);
    records_.clear();
    int64_t end = begin;
    for (; end < result->length; ++end) {
      const int64_t origin = origins.Get<int32_t>(end) - first_row;
      if (origin >= rows.array->length) break;
      if (origin < 0) throw TaskError("DuckDB gave rows out of order");
      if (!rows.records.empty()) records_.push_back(rows.records[static_cast<size_t>(origin)]);
    }
    if (end > begin) {
      out_.Emit({statement_.out, PartOf(result, statement_.emitted, begin, end - begin), records_});
    }
    return end;
  }

  internal::TaskServices& task_;
  internal::NodeId node_;
  internal::Downstream<Rows> out_;
  const Statement& statement_;
  std::vector<Part> parts_;
  HeldRecords held_;
  int64_t rows_ = 0;
  size_t bytes_ = 0;
  std::vector<const Record*> records_;
};

}  // namespace

RowStream Pick(const RowStream& stream, std::vector<size_t> picked, const columns::Type& type) {
  for (size_t i = 0; i < type.children.size(); ++i) {
    const std::string given = Describe(stream.type.children.at(picked.at(i)));
    if (given == Describe(type.children[i])) continue;
    throw std::invalid_argument(given + " cannot be picked as " + Describe(type.children[i]));
  }
  return {
      stream.graph,
      stream.Add<Picker, Rows>({.verb = "pick", .emits = EdgeOf(type)}, std::move(picked), type),
      type};
}

RowStream Evaluate(const RowStream& stream, Function function, const columns::Type& type,
                   bool gathers, int64_t growth) {
  Statement statement{std::move(function), stream.type, type, type, {}, gathers, growth};
  statement.out.children.pop_back();
  for (size_t i = 0; i < statement.out.children.size(); ++i) statement.emitted.push_back(i);
  return {stream.graph,
          stream.Add<Evaluator, Rows>(
              {.verb = "evaluate", .gathers_partitions = gathers, .emits = EdgeOf(statement.out)},
              statement),
          statement.out};
}

}  // namespace weir::python
