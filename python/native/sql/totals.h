// The aggregates that Weir computes itself, and so can combine before a shuffle and keep in state.

#ifndef WEIR_PYTHON_NATIVE_SQL_TOTALS_H_
#define WEIR_PYTHON_NATIVE_SQL_TOTALS_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "api/columns/builder.h"
#include "python/native/rows.h"
#include "python/native/sql/stored_rows.h"
#include "weir/internal/key_index.h"

namespace weir::python {

enum class TotalKind : uint8_t {
  kCountRows,
  kCount,
  kCountDistinct,
  kSum,  // Of integers, decimals or doubles, as is kAvg.
  kAvg,
  kVarSamp,  // Of doubles, as is kVarPop.
  kVarPop,
  kMin,  // The value of the row whose `order` column is least.
  kMax,
};

// Rows whose value is null do not count, and for kMin and kMax, neither do those whose order is.
struct TotalSpec {
  std::string name;  // In the checkpoint.
  TotalKind kind = TotalKind::kCountRows;
  size_t value = 0;
  size_t order = 0;
};

// One aggregate of some rows.
struct Total {
  int64_t count = 0;
  columns::Decimal exact = 0;  // A sum.
  double mean = 0;             // Or a sum of doubles.
  double squares = 0;          // Of the distances from the mean.
  // The best row's rank, with its length in front, and its value. For count(DISTINCT), values that
  // are not yet counted, each with its length in front.
  std::string bytes;
};

// A plain value. Its spans have a Total for each spec.
class Totals {
 public:
  // Throws std::invalid_argument.
  Totals(const columns::Type& row, std::vector<TotalSpec> specs);

  size_t size() const { return specs_.size(); }
  const TotalSpec& spec(size_t index) const { return specs_[index]; }
  uint32_t number(size_t index) const { return numbers_[index]; }
  const std::vector<columns::Type>& results() const { return results_; }

  // Adds each row to the totals of its group, which start at `all[group * size()]`. `seen` has the
  // distinct values that those already have. Returns by how many bytes they have grown, at most.
  size_t Add(const Rows& rows, std::span<const uint32_t> groups, std::span<Total> all,
             internal::KeyIndex& seen) const;

  // Leaves out the values of count(DISTINCT), which only the state can judge.
  void Merge(std::span<const Total> part, std::span<Total> into) const;

  void Write(std::span<const Total> totals, std::string& out) const;
  void Read(internal::ByteReader& in, std::span<Total> totals) const;
  void Describe(const std::string& path, internal::TypeParts& parts) const;

  // Appends a value to each of the result columns.
  void Finish(std::span<const Total> totals, std::span<columns::ColumnBuilder> into) const;

 private:
  bool is_exact(size_t index) const { return values_[index].kind != columns::Kind::kFloat64; }

  std::vector<TotalSpec> specs_;
  std::vector<columns::Type> values_;
  std::vector<columns::Type> orders_;
  std::vector<columns::Type> results_;
  FieldNumbers numbers_;
};

}  // namespace weir::python

#endif  // WEIR_PYTHON_NATIVE_SQL_TOTALS_H_
