#include "weir/internal/collected.h"

#include <algorithm>

namespace weir::internal {

std::optional<StoredBatch> Collected::Open(const Lane& lane) {
  const std::lock_guard lock(mutex_);
  Marker& marker = markers_[{lane.output.job_id, lane.index}];
  marker.token = std::max(marker.token, lane.token);
  return marker.batch;
}

absl::Status Collected::Commit(const Lane& lane, const Batch& batch, std::string rows) {
  const std::lock_guard lock(mutex_);
  Marker& marker = markers_[{lane.output.job_id, lane.index}];
  if (marker.token != lane.token) return absl::UnavailableError("the lane has a newer writer");
  marker.batch = {batch.id, batch.time};
  rows_[{batch.id, lane.index}] += rows;
  return absl::OkStatus();
}

std::string_view Collected::Take() {
  const std::lock_guard lock(mutex_);
  std::string& all = taken_.emplace_back();
  for (const auto& [place, rows] : std::exchange(rows_, {})) all += rows;
  return all;
}

}  // namespace weir::internal
