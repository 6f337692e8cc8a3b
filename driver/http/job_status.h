// All that the driver's --http port shows, as plain values.

#ifndef WEIR_DRIVER_HTTP_JOB_STATUS_H_
#define WEIR_DRIVER_HTTP_JOB_STATUS_H_

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "common/metrics.h"
#include "common/plan.h"
#include "driver/run_totals.h"
#include "driver/scheduler/task_report.h"
#include "proto/messages.pb.h"
#include "weir/batch.h"

namespace weir::driver {

struct StageStatus {
  std::string name;
  std::vector<std::string> operators{};
  std::vector<StageId> parents{};
  std::vector<std::string> sql{};
};

struct PartitionStatus {
  SourceId id;
  Offset position{};
  std::optional<Offset> end{};  // Empty if its leader did not answer.
  int64_t lag = 0;
  std::string leader{};
};

struct ExecutorStatus {
  std::string address;
  std::string host;
  uint32_t slots = 0;
  bool leaving = false;
  proto::Usage usage{};
};

struct ReceiverStatus {
  std::string input;
  int index = 0;
  std::string executor;  // Empty while it is on none.
};

struct BatchStatus {
  BatchReport report;  // Without its inputs, which the tasks have.
  std::vector<TaskReport> tasks;
};

// How the job stands at one moment.
struct Overview {
  std::vector<PartitionStatus> partitions;
  std::vector<ExecutorStatus> executors;
  std::vector<ReceiverStatus> receivers;
  // The partitions' lag, and what the job's own receivers have stored and no batch has committed.
  int64_t lag = 0;
  // In records a second: what holds now, and whether that is a configured cap.
  std::optional<double> rate_limit;
  bool capped = false;
  // Its report has only the id, and the times so far.
  std::optional<BatchStatus> running;
};

// The batches of about a second.
struct TimelinePoint {
  absl::Time time;      // The tick of the last of them.
  absl::Duration span;  // Since that of the point before.
  int64_t records = 0;
  absl::Duration processing_time{};  // The longest.
  absl::Duration scheduling_delay{};
  std::optional<double> rate_limit{};
  int64_t lag = 0;

  double rate() const { return static_cast<double>(records) / absl::ToDoubleSeconds(span); }
};

struct Failure {
  absl::Time time;
  std::string executor;
  std::string text;
};

// Since this process took charge.
struct Totals : RunTotals {
  int64_t failures = 0;
  int64_t lost_executors = 0;
  std::map<std::string, int64_t> counters;
  DurationHistogram processing;
  DurationHistogram scheduling;
};

struct JobStatus {
  enum class Role : uint8_t { kStarting, kStandby, kLeader };

  std::string program;
  absl::Duration interval;
  absl::Duration block_interval;
  int min_executors = 1;
  Role role = Role::kStarting;
  std::string job_id{};
  std::vector<StageStatus> stages{};
  Overview now{};
  Totals totals{};
  absl::Time last_progress{};  // When a batch last committed, or else when the process took charge.
  // Oldest first.
  std::deque<TimelinePoint> timeline{};
  std::deque<std::shared_ptr<const BatchStatus>> batches{};
  std::deque<Failure> failures{};
};

}  // namespace weir::driver

#endif  // WEIR_DRIVER_HTTP_JOB_STATUS_H_
