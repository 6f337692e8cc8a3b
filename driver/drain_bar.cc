#include "driver/drain_bar.h"

#include <algorithm>

#include "common/format.h"

namespace weir::driver {

std::string DrainBar::After(const BatchReport& report, int64_t left, absl::Time now) {
  constexpr int64_t kWidth = 20;
  if (!began_) began_ = now - std::max(report.processing_time, absl::Microseconds(1));
  records_ += report.records;
  for (const InputReport& input : report.inputs) offsets_ += input.range.until - input.range.from;
  if (offsets_ == 0) return "";
  const absl::Duration spent = now - *began_;
  const absl::Duration to_go = spent * (static_cast<double>(left) / static_cast<double>(offsets_));
  return fmt::format("[{:<{}}] {:3}%  {:.0f} records/s  {} left",
                     std::string(static_cast<size_t>(kWidth * offsets_ / (offsets_ + left)), '#'),
                     kWidth, 100 * offsets_ / (offsets_ + left),
                     static_cast<double>(records_) / absl::ToDoubleSeconds(spent),
                     absl::Ceil(to_go, absl::Seconds(1)));
}

}  // namespace weir::driver
