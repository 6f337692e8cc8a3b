#ifndef WEIR_DRIVER_CHECKPOINT_JOB_PROGRESS_H_
#define WEIR_DRIVER_CHECKPOINT_JOB_PROGRESS_H_

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "common/plan.h"
#include "proto/checkpoint.pb.h"

namespace weir::driver {

using Positions = std::map<SourceId, proto::Position>;

// How far a job has got: a head with the log entries after it applied. A plain value.
class JobProgress {
 public:
  JobProgress() = default;
  explicit JobProgress(proto::LogHead head);

  // Fails with DataLoss, and changes nothing, if the entry cannot come next.
  absl::Status Apply(const proto::LogEntry& entry);

  proto::LogHead ToLogHead() const;

  const std::string& job_id() const { return rest_.job_id(); }
  uint32_t lanes() const { return rest_.lanes(); }
  bool folds_lanes() const { return rest_.folds_lanes(); }
  bool lanes_open() const { return rest_.lanes_open(); }
  BatchId committed_batch() const { return BatchId(rest_.committed_batch()); }
  const Positions& positions() const { return positions_; }

  bool is_table(const std::string& input) const {
    return std::ranges::count(rest_.tables(), input) > 0;
  }

  // The slices of blocks that are in no plan yet.
  const auto& received() const { return rest_.received(); }

  // The states as of snapshot_batch(), and the committed batches that come after that.
  const auto& states() const { return rest_.states(); }
  BatchId snapshot_batch() const { return BatchId(rest_.snapshot_batch()); }
  const auto& replays() const { return rest_.replays(); }

  // Whether a two-phase output has yet to commit what it staged for that snapshot.
  bool has_staged() const {
    return std::ranges::any_of(states(),
                               [](const auto& it) { return !it.second.staged().empty(); });
  }

  // As the last plan left them.
  int64_t clock_ms() const { return rest_.clock_ms(); }
  std::optional<int64_t> watermark_ms() const {
    return rest_.has_watermark_ms() ? std::optional(rest_.watermark_ms()) : std::nullopt;
  }
  const std::map<SourceId, proto::EventTime>& event_times() const { return event_times_; }

  // What the outputs' lanes should show: which runs may have signed them, and for each lane the
  // last batch that it is known to hold, or zero.
  const auto& runs() const { return rest_.runs(); }
  const auto& accepted_outputs() const { return rest_.accepted_outputs(); }
  BatchId marker(const std::string& output, int lane) const;

  // The oldest batch that is planned and not committed, or null.
  const proto::BatchPlan* unfinished() const {
    return rest_.unfinished().empty() ? nullptr : &rest_.unfinished(0);
  }

  // Visits the slices of that batch and then those in no plan, in the order that they came.
  template <typename Visit>
  void ForEachUncommitted(const Visit& visit) const {
    if (unfinished() != nullptr) std::ranges::for_each(unfinished()->slices(), visit);
    std::ranges::for_each(received(), visit);
  }

 private:
  void Commit(const proto::LogEntry& entry);
  void SetMarkers(const google::protobuf::RepeatedPtrField<proto::Marker>& markers);
  void Learn(const proto::TopicNews& news, int64_t time_ms);

  Positions positions_;
  std::map<SourceId, proto::EventTime> event_times_;
  std::map<std::pair<std::string, int>, proto::Marker> markers_;
  proto::LogHead rest_;
};

// Whether it stands for a two-phase output.
bool IsTwoPhase(const proto::State& state);

template <typename Item, typename Predicate>
void EraseIf(google::protobuf::RepeatedPtrField<Item>& items, const Predicate& predicate) {
  items.erase(std::remove_if(items.begin(), items.end(), predicate), items.end());
}

// The positions of one input.
Offsets OffsetsOf(const Positions& positions, const std::string& input);

}  // namespace weir::driver

#endif  // WEIR_DRIVER_CHECKPOINT_JOB_PROGRESS_H_
