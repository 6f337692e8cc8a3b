#ifndef WEIR_DRIVER_INPUT_EVENT_TIME_WARNINGS_H_
#define WEIR_DRIVER_INPUT_EVENT_TIME_WARNINGS_H_

#include <cstdint>
#include <limits>
#include <optional>
#include <set>
#include <span>
#include <string>

#include "common/plan.h"
#include "common/topology.h"
#include "driver/input/watermark.h"
#include "proto/messages.pb.h"

namespace weir::driver {

// Logs late rows, rows dated ahead, idle partitions that the watermark passes, and idle inputs that
// it waits for. Each kind gets at most a line in 10 s of the batch clock, which counts all since
// the last. For one thread.
class EventTimeWarnings {
 public:
  // `topology` must outlive it.
  explicit EventTimeWarnings(const Topology& topology) : topology_(topology) {}

  void OnPlanned(const proto::BatchPlan& plan, const Idleness& idleness);
  void OnFinished(const proto::BatchPlan& plan, std::span<const proto::SliceResult* const> results);

 private:
  // One kind of warning.
  struct Tally {
    // Returns the count, and starts it again, if there is any and a line is due. Otherwise zero.
    int64_t TakeIfDue(const proto::BatchPlan& plan);

    int64_t count = 0;
    std::string example;
    int64_t next_ms = std::numeric_limits<int64_t>::min();
  };

  const EventTimeOptions& OptionsOf(const std::string& input) const;

  const Topology& topology_;
  Tally late_;
  Tally ahead_;
  Tally idle_;
  Tally awaited_;
  std::optional<std::string> last_awaited_;
  std::set<SourceId> passed_;  // Those counted as idle, until they have a record again.
};

// Where the batch's first late row is, and how late. Empty if it had none.
std::string LateExample(const proto::BatchPlan& plan,
                        std::span<const proto::SliceResult* const> results);

}  // namespace weir::driver

#endif  // WEIR_DRIVER_INPUT_EVENT_TIME_WARNINGS_H_
