#include "python/native/sql/totals.h"

#include <cmath>
#include <tuple>
#include <utility>

#include "api/columns/row_codec.h"
#include "weir/internal/ranking.h"

namespace weir::python {
namespace {

using columns::Decimal;
using columns::Kind;
using enum TotalKind;
using DoubleCodec = internal::Codec<double>;

void AddExactly(Decimal value, const std::string& name, Total& total) {
  constexpr Decimal kLimit = Decimal{10'000'000'000'000'000'000U} * 10'000'000'000'000'000'000U;
  if (__builtin_add_overflow(total.exact, value, &total.exact) || total.exact >= kLimit ||
      total.exact <= -kLimit) {
    throw TaskError(name + " has passed 38 digits; cast its argument to DOUBLE");
  }
}

// Chan's formula, which loses no digits where the values are large and close together.
void MergeMoments(const Total& part, Total& total) {
  const double share =
      static_cast<double>(part.count) / static_cast<double>(total.count + part.count);
  const double distance = part.mean - total.mean;
  total.squares += part.squares + distance * share * static_cast<double>(total.count) * distance;
  total.mean += distance * share;
}

std::string_view RankIn(const Total& best) { return internal::ByteReader(best.bytes).Sized(); }

columns::Type ResultOf(const TotalSpec& spec, const columns::Type& value) {
  columns::Type result{.kind = spec.kind <= kCountDistinct ? Kind::kInt64 : Kind::kFloat64};
  if (spec.kind == kMin || spec.kind == kMax) result = value;
  if (spec.kind == kSum && value.kind != Kind::kFloat64) {
    result = {.kind = Kind::kDecimal, .precision = columns::kMaxPrecision, .scale = value.scale};
  }
  result.name = spec.name;
  result.nullable = true;
  return result;
}

// Adds one batch of rows to one of the aggregates.
class ColumnAdder {
 public:
  ColumnAdder(const Rows& rows, const columns::ColumnView& view, std::span<const uint32_t> groups,
              std::span<Total> totals, size_t index, const Totals& plan)
      : rows_(rows),
        view_(view),
        groups_(groups),
        totals_(totals.subspan(index)),
        index_(index),
        stride_(plan.size()),
        spec_(plan.spec(index)) {}

  size_t Add(internal::KeyIndex& seen) {
    switch (spec_.kind) {
      case kCountRows:
        for (const uint32_t group : groups_) ++totals_[group * stride_].count;
        return 0;
      case kCount:
        return Each([](int64_t /*row*/, Total& total) { ++total.count; });
      case kCountDistinct:
        return Each([&](int64_t row, Total& total) { AddDistinct(row, total, seen); });
      case kSum:
      case kAvg:
        return Each([this](int64_t row, Total& total) { AddToSum(row, total); });
      case kVarSamp:
      case kVarPop:
        return Each([this](int64_t row, Total& total) {
          MergeMoments({.count = 1, .mean = values().Get<double>(row), .bytes = {}}, total);
          ++total.count;
        });
      default:
        return Each([this](int64_t row, Total& total) { OfferAsBest(row, total); });
    }
  }

 private:
  const columns::ColumnView& values() const { return view_.child(spec_.value); }

  template <typename Step>
  size_t Each(const Step& step) {
    const columns::ColumnView& column = values();
    for (size_t row = 0; row < groups_.size(); ++row) {
      const auto index = static_cast<int64_t>(row);
      if (!column.IsNull(index)) step(index, totals_[groups_[row] * stride_]);
    }
    return grown_;
  }

  void AddToSum(int64_t row, Total& total) const {
    ++total.count;
    if (values().type().kind == Kind::kFloat64) {
      total.mean += values().Get<double>(row);
    } else if (values().type().kind == Kind::kDecimal) {
      AddExactly(values().Get<Decimal>(row), spec_.name, total);
    } else {
      total.exact += values().Integer(row);
    }
  }

  void AddDistinct(int64_t row, Total& total, internal::KeyIndex& seen) {
    scratch_.clear();
    internal::AppendVarint(index_ + groups_[static_cast<size_t>(row)] * stride_, scratch_);
    const size_t start = scratch_.size();
    PackKey({view_, row}, {&spec_.value, 1}, internal::Side::kLeft, scratch_);
    if (const size_t known = seen.size(); seen.Intern(scratch_) < known) return;
    internal::AppendSized(std::string_view(scratch_).substr(start), total.bytes);
    grown_ += 2 * scratch_.size() + 40;
  }

  void OfferAsBest(int64_t row, Total& total) {
    if (view_.child(spec_.order).IsNull(row)) return;
    scratch_.clear();
    AppendRank({view_, row}, {spec_.order, spec_.kind == kMax}, scratch_);
    if (spec_.order != spec_.value && !rows_.records.empty()) {
      internal::AppendPlace(rows_.records[static_cast<size_t>(row)], false, scratch_);
    }
    if (total.count > 0 && scratch_ <= RankIn(total)) return;
    total.count = 1;
    total.bytes.clear();
    internal::AppendSized(scratch_, total.bytes);
    columns::PackPresent(values(), row, total.bytes);
    grown_ += total.bytes.size();
  }

  const Rows& rows_;
  const columns::ColumnView& view_;
  std::span<const uint32_t> groups_;
  std::span<Total> totals_;
  size_t index_;
  size_t stride_;
  const TotalSpec& spec_;
  std::string scratch_;
  size_t grown_ = 0;
};

}  // namespace

Totals::Totals(const columns::Type& row, std::vector<TotalSpec> specs) : specs_(std::move(specs)) {
  for (const TotalSpec& spec : specs_) {
    numbers_.Add(spec.name);
    values_.push_back(spec.kind == kCountRows ? columns::Type() : row.children.at(spec.value));
    orders_.push_back(spec.kind < kMin ? columns::Type() : row.children.at(spec.order));
    results_.push_back(ResultOf(spec, values_.back()));
  }
}

size_t Totals::Add(const Rows& rows, std::span<const uint32_t> groups, std::span<Total> all,
                   internal::KeyIndex& seen) const {
  const columns::ColumnView view(rows.type, *rows.array);
  size_t grown = 0;
  for (size_t i = 0; i < size(); ++i) {
    grown += ColumnAdder(rows, view, groups, all, i, *this).Add(seen);
  }
  return grown;
}

void Totals::Merge(std::span<const Total> part, std::span<Total> into) const {
  for (size_t i = 0; i < size(); ++i) {
    const Total& more = part[i];
    Total& total = into[i];
    if (more.count == 0) continue;
    const TotalKind kind = specs_[i].kind;
    if (kind == kSum || kind == kAvg) {
      AddExactly(more.exact, specs_[i].name, total);
      total.mean += more.mean;
    } else if (kind == kVarSamp || kind == kVarPop) {
      MergeMoments(more, total);
    } else if (kind >= kMin && (total.count == 0 || RankIn(more) > RankIn(total))) {
      total.bytes = more.bytes;
    }
    total.count += more.count;
  }
}

void Totals::Write(std::span<const Total> totals, std::string& out) const {
  for (size_t i = 0; i < size(); ++i) {
    const Total& total = totals[i];
    if (total.count == 0 && total.bytes.empty()) continue;
    numbers_.Write(i, out, [&, kind = specs_[i].kind](std::string& to) {
      if (kind < kMin) internal::AppendZigzag(total.count, to);
      if (kind >= kSum && kind < kMin) {
        is_exact(i) ? columns::PackDecimal(total.exact, to) : DoubleCodec::Encode(total.mean, to);
      }
      if (kind == kVarSamp || kind == kVarPop) DoubleCodec::Encode(total.squares, to);
      to += total.bytes;
    });
  }
  out += '\0';
}

void Totals::Read(internal::ByteReader& in, std::span<Total> totals) const {
  for (Total& total : totals) {
    total.exact = total.count = 0;
    total.mean = total.squares = 0;
    total.bytes.clear();
  }
  numbers_.Read(in, [&](size_t i, internal::ByteReader value) {
    Total& total = totals[i];
    const TotalKind kind = specs_[i].kind;
    total.count = kind < kMin ? value.Zigzag() : 1;
    if (kind >= kSum && kind < kMin && is_exact(i)) total.exact = columns::UnpackDecimal(value);
    if (kind >= kSum && kind < kMin && !is_exact(i)) total.mean = DoubleCodec::Decode(value);
    if (kind == kVarSamp || kind == kVarPop) total.squares = DoubleCodec::Decode(value);
    total.bytes = value.rest();
  });
}

void Totals::Describe(const std::string& path, internal::TypeParts& parts) const {
  parts[path] = "struct";
  for (size_t i = 0; i < size(); ++i) {
    const std::string own = numbers_.Describe(i, path, /*from_start=*/true, parts);
    const TotalKind kind = specs_[i].kind;
    if (kind <= kCountDistinct) {
      internal::DescribeType<int64_t>(own, parts);
      if (kind == kCountDistinct) columns::DescribePresent(values_[i], own + ".of", parts);
    } else if (kind == kVarSamp || kind == kVarPop) {
      internal::DescribeType<std::tuple<int64_t, double, double>>(own, parts);
    } else if (kind == kSum || kind == kAvg) {
      internal::DescribeType<std::pair<int64_t, double>>(own, parts);
      columns::DescribePresent(ResultOf({.name = "", .kind = kSum}, values_[i]), own + ".1", parts);
    } else {
      internal::DescribeType<std::pair<std::string, std::string>>(own, parts);
      columns::DescribePresent(values_[i], own + ".1", parts);
      columns::DescribePresent(orders_[i], own + ".by", parts);
    }
  }
}

void Totals::Finish(std::span<const Total> totals, std::span<columns::ColumnBuilder> into) const {
  for (size_t i = 0; i < size(); ++i) {
    const Total& total = totals[i];
    const TotalKind kind = specs_[i].kind;
    const auto count = static_cast<long double>(total.count - (kind == kVarSamp ? 1 : 0));
    if (kind <= kCountDistinct) {
      into[i].Append(total.count);
    } else if (count <= 0) {
      into[i].AppendNull();
    } else if (kind == kSum) {
      is_exact(i) ? into[i].Append(total.exact) : into[i].Append(total.mean);
    } else if (kind == kAvg && is_exact(i)) {
      const long double units = count * std::pow(10.0L, values_[i].scale);
      into[i].Append(static_cast<double>(static_cast<long double>(total.exact) / units));
    } else if (kind < kMin) {
      into[i].Append((kind == kAvg ? total.mean : total.squares) / static_cast<double>(count));
    } else {
      internal::ByteReader best(total.bytes);
      best.Sized();
      columns::UnpackPresent(best, into[i]);
    }
  }
}

}  // namespace weir::python
