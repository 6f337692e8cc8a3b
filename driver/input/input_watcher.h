#ifndef WEIR_DRIVER_INPUT_INPUT_WATCHER_H_
#define WEIR_DRIVER_INPUT_INPUT_WATCHER_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <regex>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "common/log.h"
#include "driver/checkpoint/job_progress.h"
#include "driver/input/deleted_topics.h"
#include "driver/input/errand.h"
#include "driver/input/leader_poller.h"
#include "driver/input/partition_view.h"
#include "kafka/client/cluster.h"
#include "weir/kafka_options.h"

namespace weir::driver {

// The flags of the same names.
struct WatchOptions {
  absl::Duration batch_interval;
  absl::Duration discovery_interval;
  absl::Duration outage_limit;
  bool drain = false;
  std::optional<double> max_rate_per_partition{};
  std::optional<absl::Time> until{};  // Only with `drain`.
};

// A poll that is only for display takes nothing away from the next batch's.
enum class PollFor : uint8_t { kBatch, kDisplay };

// Follows one input's topics: their partitions, leaders and end offsets. Start() blocks on Kafka
// for some seconds at most. After that, other threads do the asking. For one thread.
class InputWatcher {
 public:
  // `options` must outlive it.
  InputWatcher(const KafkaOptions& options, const WatchOptions& watch,
               std::unique_ptr<kafka::Cluster> cluster);
  InputWatcher(const InputWatcher&) = delete;
  InputWatcher& operator=(const InputWatcher&) = delete;
  ~InputWatcher();

  // Decides where each partition begins, and returns that. `group` may be null. After Unavailable
  // or NotFound it may be called again.
  absl::StatusOr<Offsets> Start(const Positions& checkpoint, OffsetStore* group);

  // Adds the input's partitions to `view`. One whose leader does not answer has no end, and is an
  // error only once that has lasted. Under --drain the partitions and their ends never change.
  // Adds to `census` any news of topics that have positions in `progress` and are not being read.
  // After the first call, it waits for Kafka only as LeaderPoller does.
  absl::Status Poll(PollFor purpose, const JobProgress& progress, InputView& view,
                    TopicCensus& census);

  bool Reads(const TopicPartition& source) const { return partitions_.contains(source); }

  // Where --until ends each partition. Empty without that flag.
  const Offsets& until_offsets() const { return until_offsets_; }

 private:
  struct Partition {
    Offset start;
    std::optional<Offset> drain_end;
    // The log has been seen to reach this far under this leader epoch.
    Offset seen_end;
    int32_t seen_epoch = -1;
    Offset position;  // The job's, at the last poll.
    // When it becomes an error that it has had no answer, or an end before the job's position.
    absl::Time silence_limit = absl::InfiniteFuture();
    absl::Time truncation_limit = absl::InfiniteFuture();
  };

  struct Description {
    absl::StatusOr<kafka::Metadata> read;
    kafka::Metadata unread;
  };
  using Aliases = std::map<std::string, std::vector<std::string>>;

  void RecallEpochs(const JobProgress& progress);
  absl::Status Adopt(absl::StatusOr<kafka::Metadata> described);
  absl::Status Discover(const JobProgress& progress, absl::Duration patience, TopicCensus& census);
  absl::Status OnDescription(Description description, const JobProgress& progress,
                             TopicCensus& census);
  std::vector<std::string> UnreadTopics(const JobProgress& progress) const;
  void ResolveLeaders(const std::map<Endpoint, LeaderQuestion>& leaders, absl::Duration patience);
  std::map<Endpoint, LeaderQuestion> Questions(absl::Status& trouble) const;
  std::vector<LeaderAnswer> Ask(PollFor purpose, std::map<Endpoint, LeaderQuestion> questions,
                                absl::Status& trouble);
  absl::Status OnAnswer(const LeaderAnswer& answer, const JobProgress& progress, Offsets& ends);
  absl::StatusOr<PartitionView> View(PollFor purpose, const TopicPartition& source,
                                     Partition& partition, const JobProgress& progress,
                                     const kafka::OffsetAnswers& ends);

  const KafkaOptions& options_;
  const WatchOptions watch_;
  const std::unique_ptr<kafka::Cluster> cluster_;
  const std::regex pattern_;
  const absl::Duration slack_;  // What a batch can lose without being late.
  std::shared_ptr<const kafka::Metadata> metadata_ = std::make_shared<kafka::Metadata>();
  std::map<TopicPartition, Partition> partitions_;
  Offsets until_offsets_;
  Aliases aliases_;
  absl::Time resolve_again_;
  // When partitions were seen to go that have no topic id to tell a successor from them.
  std::map<TopicPartition, absl::Time> vanished_;
  absl::Time next_discovery_ = absl::InfinitePast();
  absl::Time missing_topic_limit_ = absl::InfiniteFuture();
  bool polled_ = false;
  // Slow leaders' last answers that came to a poll for display, and that no batch has had.
  std::vector<LeaderAnswer> late_answers_;
  LogThrottle throttle_;

  Errand<Description> describer_;
  Errand<Aliases> resolver_;
  LeaderPoller leaders_;
};

}  // namespace weir::driver

#endif  // WEIR_DRIVER_INPUT_INPUT_WATCHER_H_
