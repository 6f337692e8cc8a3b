#ifndef WEIR_DRIVER_HTTP_INPUT_SURVEY_H_
#define WEIR_DRIVER_HTTP_INPUT_SURVEY_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/time/time.h"
#include "driver/checkpoint/job_progress.h"
#include "driver/http/job_status.h"
#include "driver/input/partition_view.h"

namespace weir::driver {

// Works out the lag, and counts what arrives, from one view of the inputs after another. For one
// thread.
class InputSurvey {
 public:
  // Sets the overview's partitions and lag, from a view that was taken at `time`. A leader that
  // misses one answer is not yet silent: its last ends stand for two seconds.
  void Take(const InputView& view, absl::Time time, const JobProgress& progress,
            Overview& overview);

  // One of the job's own receivers has stored so many records.
  void OnStored(int64_t records) { stored_ += records; }

  // Empty if the last survey lacked a partition's end.
  std::optional<Arrivals> arrivals() const { return arrivals_; }

 private:
  struct Known {
    SourceId id;
    std::optional<Offset> end{};
    absl::Time answered = absl::InfinitePast();
  };

  std::vector<Known> known_;  // In the view's order.
  int64_t appended_ = 0;
  int64_t stored_ = 0;
  std::optional<Arrivals> arrivals_;
};

// What the view has, and the job's own receivers have stored, that no batch has committed. Empty if
// a partition has no end.
std::optional<int64_t> TotalLag(const InputView& view, const JobProgress& progress);

}  // namespace weir::driver

#endif  // WEIR_DRIVER_HTTP_INPUT_SURVEY_H_
