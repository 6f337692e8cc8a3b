// The job's watermark: the event time that every partition has passed.
//
// Each partition's progress is stored with the commits, and the watermark with the plans. So a
// batch closes the same windows whenever it runs, and a restart forgets nothing.

#ifndef WEIR_DRIVER_INPUT_WATERMARK_H_
#define WEIR_DRIVER_INPUT_WATERMARK_H_

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/topology.h"
#include "driver/checkpoint/job_progress.h"
#include "driver/input/partition_view.h"
#include "proto/messages.pb.h"

namespace weir::driver {

struct ThisRun {
  bool drain = false;  // Then a Kafka partition that has never had a row is not waited for.
  int64_t first_tick_ms = 0;
};

// What holds a watermark back, and what the idle partitions have done to it.
struct Idleness {
  // It has moved past these only because they are idle.
  std::vector<SourceId> passed;
  // It waits for this input, all of whose partitions are idle, while another has gone on.
  std::optional<std::string> awaited;
  // For an operator to read. Empty if the job has no event time.
  std::string held_by;
};

// For a plan that has its slices and since_ms.
Idleness SetWatermark(const Topology& topology, const JobProgress& progress, const InputView& view,
                      ThisRun run, proto::BatchPlan& plan);

// Adds to the commit of the unfinished batch what its slices say about their partitions.
void AddEventTimes(const Topology& topology, const JobProgress& progress, const InputView& view,
                   std::span<const proto::SliceResult* const> results, proto::LogEntry& commit);

}  // namespace weir::driver

#endif  // WEIR_DRIVER_INPUT_WATERMARK_H_
