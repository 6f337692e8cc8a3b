#ifndef WEIR_DRIVER_HTTP_TIMELINE_H_
#define WEIR_DRIVER_HTTP_TIMELINE_H_

#include <cstdint>
#include <deque>
#include <optional>

#include "absl/time/time.h"
#include "weir/batch.h"

namespace weir::driver {

// How many offsets had been added to the inputs by some time.
struct Arrivals {
  absl::Time time;
  int64_t offsets = 0;
};

// A second or more of the job.
struct TimelinePoint {
  absl::Time time{};      // The tick of its last batch. While batches are overdue, the clock's.
  absl::Duration span{};  // Since that of the point before.
  int64_t records = 0;
  // The slowest of its batches. If none finished, the one that was running, if any was.
  std::optional<BatchId> batch{};
  // The longest. Empty if no batch finished.
  std::optional<absl::Duration> processing_time{};
  std::optional<absl::Duration> scheduling_delay{};
  std::optional<double> rate_limit{};
  std::optional<int64_t> lag{};
  std::optional<double> arrival_rate{};
  bool stalled = false;

  double rate() const { return static_cast<double>(records) / absl::ToDoubleSeconds(span); }
};

// The charts' last 600 points. A plain value.
class Timeline {
 public:
  // How the job stands as a point ends.
  struct Reading {
    std::optional<BatchId> running{};
    std::optional<double> rate_limit{};
    std::optional<int64_t> lag{};
    std::optional<Arrivals> arrivals{};
    bool stalled = false;
  };

  // Adds the batch to the next point. Returns whether it is that point's slowest so far.
  bool Add(const BatchReport& report);

  // Ends that point at `time`, unless it would be under a second long, and returns whether it did.
  // The first point is taken to be as long as `interval`, or as its batch.
  bool End(absl::Time time, absl::Duration interval, const Reading& reading);

  // Oldest first.
  const std::deque<TimelinePoint>& points() const { return points_; }

  // Over about the last ten seconds. Empty if the last point does not have them.
  std::optional<double> Rate() const;
  std::optional<double> ArrivalRate() const;

 private:
  template <typename RateOf>
  std::optional<double> Mean(const RateOf& rate_of) const;

  std::deque<TimelinePoint> points_;
  TimelinePoint next_;
  std::optional<Arrivals> arrivals_;  // The last that were known.
};

}  // namespace weir::driver

#endif  // WEIR_DRIVER_HTTP_TIMELINE_H_
