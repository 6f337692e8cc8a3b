// All that the driver's --http port shows, as plain values. What is not known is empty.

#ifndef WEIR_DRIVER_HTTP_JOB_STATUS_H_
#define WEIR_DRIVER_HTTP_JOB_STATUS_H_

#include <algorithm>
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
#include "driver/http/backlog.h"
#include "driver/http/batch_history.h"
#include "driver/http/timeline.h"
#include "driver/run_totals.h"
#include "proto/messages.pb.h"

namespace weir::driver {

struct StageStatus {
  std::string name;
  std::vector<std::string> operators{};
  std::vector<StageId> parents{};
  std::vector<std::string> sql{};
};

struct PartitionStatus {
  std::optional<int64_t> lag() const {
    return end ? std::optional(std::max<int64_t>(*end - position, 0)) : std::nullopt;
  }

  SourceId id;
  Offset position{};
  std::optional<Offset> end{};
  bool silent = false;  // Its leader does not answer. Under --drain it has an end all the same.
  std::string leader{};
  std::optional<int64_t> event_time_ms{};  // The latest that it has shown.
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
  std::string executor{};  // Empty while it is on none.
  std::string error{};     // Of its last run, until a later one is seen to work.
};

// How the job stands at one moment.
struct Overview {
  std::vector<PartitionStatus> partitions{};
  std::vector<ExecutorStatus> executors{};
  std::vector<ReceiverStatus> receivers{};
  // The partitions' lag, and what the job's own receivers have stored and no batch has committed.
  std::optional<int64_t> lag{};
  // In records a second: what the caps allow, and what they and backpressure do.
  std::optional<double> max_rate{};
  std::optional<double> rate_limit{};
  std::optional<int64_t> watermark_ms{};
  std::string watermark_held_by{};
  // Of the snapshot that is being taken, and one of the executors that it waits for.
  absl::Time snapshot_began = absl::InfiniteFuture();
  std::string snapshot_writer{};
  // If no newer one has come by then, the driver is stuck.
  absl::Time expires = absl::InfiniteFuture();
};

// With its repeats in the same batch.
struct Failure {
  absl::Time time;  // Of the last.
  std::optional<BatchId> batch{};
  std::string executor{};  // Empty if it was the driver's.
  std::string text{};
  int64_t count = 1;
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
  // What kept a batch from reading more.
  enum class Limit : uint8_t { kOther, kFirstBatch, kBackpressure, kShuffleMemory, kCap, kStall };

  // A batch that takes longer than this is overdue.
  absl::Duration patience() const {
    return std::max({absl::Seconds(2), 2 * interval, 4 * usual_time});
  }

  std::string program;
  absl::Duration interval;
  int min_executors = 1;
  Role role = Role::kStarting;
  std::string job_id{};
  std::vector<StageStatus> stages{};
  std::string error{};                               // What the job has failed of.
  std::string commit_error{};                        // Why a two-phase output's last commit failed.
  absl::Time commit_began = absl::InfiniteFuture();  // Of the one that is going on.

  std::shared_ptr<const Overview> now = std::make_shared<Overview>();
  // Its report has only the id, and the times so far. Null between batches.
  BatchPointer running{};
  Totals totals{};
  absl::Time last_progress{};  // When a batch last committed, or else when the process took charge.
  absl::Duration usual_time{};  // The median of the last nine batches.
  Limit limit = Limit::kOther;  // Of the last batch.
  Backlog backlog{};
  std::optional<double> rate{};
  std::optional<double> arrival_rate{};
  std::optional<int> executors_needed{};

  Timeline timeline{};
  BatchHistory batches{};
  std::deque<Failure> failures{};  // Oldest first.
};

}  // namespace weir::driver

#endif  // WEIR_DRIVER_HTTP_JOB_STATUS_H_
