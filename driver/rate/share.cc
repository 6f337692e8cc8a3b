#include "driver/rate/share.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

namespace weir::driver {

int64_t TokenBucket::Refill(double rate, absl::Duration elapsed) {
  // Ten tenths of a record have to make a whole one.
  constexpr double kRounding = 1e-9;
  tokens_ = std::min(std::min(tokens_, 0.9999) + rate * absl::ToDoubleSeconds(elapsed), 1e15);
  return static_cast<int64_t>(tokens_ + kRounding);
}

std::vector<int64_t> ShareByLag(std::span<const Demand> demands, int64_t total, size_t turn) {
  std::vector<int64_t> shares(demands.size());
  std::vector<size_t> hungry;
  double lag_left = 0;
  for (size_t n = 0; n < demands.size() && total > 0; ++n) {
    const size_t i = (turn + n) % demands.size();
    if (demands[i].limit == 0) continue;
    shares[i] = 1;
    --total;
    if (demands[i].limit == 1) continue;
    hungry.push_back(i);
    lag_left += static_cast<double>(demands[i].lag);
  }
  // Those that reach their limit soonest go first, so one pass hands on all that they leave.
  std::ranges::sort(hungry, std::less(), [&](size_t i) {
    return std::pair(
        static_cast<double>(demands[i].limit - 1) / static_cast<double>(demands[i].lag), i);
  });
  for (const size_t i : hungry) {
    const auto lag = static_cast<double>(demands[i].lag);
    const double fair = std::round(static_cast<double>(total) * (lag / std::max(lag_left, lag)));
    const int64_t most = std::min(demands[i].limit - 1, total);
    const int64_t more = fair < static_cast<double>(most) ? static_cast<int64_t>(fair) : most;
    shares[i] += more;
    total -= more;
    lag_left -= lag;
  }
  return shares;
}

}  // namespace weir::driver
