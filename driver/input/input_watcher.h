#ifndef WEIR_DRIVER_INPUT_INPUT_WATCHER_H_
#define WEIR_DRIVER_INPUT_INPUT_WATCHER_H_

#include <map>
#include <memory>
#include <optional>
#include <regex>
#include <set>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "common/kafka/cluster.h"
#include "common/log.h"
#include "common/settings.h"
#include "driver/checkpoint/job_state.h"
#include "driver/input/partition_view.h"
#include "weir/kafka_options.h"

namespace weir::driver {

// Follows one input's topics: their partitions, leaders and end offsets. Calls block on Kafka for
// some seconds at most. For one thread.
class InputWatcher {
 public:
  // `options` and `settings` must outlive it.
  InputWatcher(const KafkaOptions& options, const Settings& settings,
               std::unique_ptr<kafka::Cluster> cluster);

  // Decides where each partition begins, and returns that. `group` may be null. After Unavailable
  // or NotFound it may be called again.
  absl::StatusOr<Offsets> Start(const Positions& checkpoint, OffsetStore* group);

  // Adds the input's partitions to `view`. One whose leader does not answer has no end, and is an
  // error only once that has lasted. Under --drain the partitions and their ends never change.
  absl::Status Poll(const JobState& state, InputView& view);

  bool Reads(const TopicPartition& source) const { return partitions_.contains(source); }

 private:
  struct Partition {
    Offset start;
    std::optional<Offset> drain_end;
    // The log has been seen to reach this far under this leader epoch.
    Offset seen_end;
    int32_t seen_epoch = -1;
    // When it becomes an error that it has had no answer, or an end before the job's position.
    absl::Time silence_limit = absl::InfiniteFuture();
    absl::Time truncation_limit = absl::InfiniteFuture();
  };

  void RecallEpochs(const JobState& state);
  absl::Status Refresh();
  absl::Status Discover();
  absl::Status CheckEpochs(const JobState& state, kafka::OffsetAnswers& ends);
  absl::StatusOr<PartitionView> View(const TopicPartition& source, Partition& partition,
                                     const JobState& state, const kafka::OffsetAnswers& ends);
  const std::vector<std::string>& Aliases(const std::string& host);

  const KafkaOptions& options_;
  const Settings& settings_;
  const std::unique_ptr<kafka::Cluster> cluster_;
  const std::regex pattern_;
  kafka::Metadata metadata_;
  std::map<TopicPartition, Partition> partitions_;
  std::map<std::string, std::vector<std::string>> aliases_;
  absl::Time forget_aliases_;
  // Partitions that were seen to go, and have no topic id that would tell a successor from them.
  std::set<TopicPartition> vanished_;
  absl::Time next_discovery_ = absl::InfinitePast();
  absl::Time missing_topic_limit_ = absl::InfiniteFuture();
  bool recalled_ = false;
  LogThrottle throttle_;
};

}  // namespace weir::driver

#endif  // WEIR_DRIVER_INPUT_INPUT_WATCHER_H_
