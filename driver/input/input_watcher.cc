#include "driver/input/input_watcher.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "common/clock.h"
#include "common/net.h"
#include "common/status.h"
#include "driver/input/start_positions.h"

namespace weir::driver {
namespace {

// A broker that has just started, or just become leader, may briefly deny a topic or give an old
// end offset. After this long it is believed.
constexpr absl::Duration kDoubt = absl::Seconds(15);

// Starts a countdown in `limit` while `wrong` holds, and returns whether it has run out.
bool Persists(bool wrong, absl::Duration patience, absl::Time& limit) {
  limit = wrong ? std::min(limit, Now() + patience) : absl::InfiniteFuture();
  return Now() >= limit;
}

// Whether the job has committed, planned or received anything at or after `offset`.
bool HasRead(const JobState& state, const SourceId& id, Offset offset) {
  const auto position = state.positions().find(id);
  bool read = position != state.positions().end() && Offset(position->second.offset()) > offset;
  state.ForEachUncommitted([&](const proto::Slice& slice) {
    read |= IdOf(slice.source()) == id && Offset(slice.until()) > offset;
  });
  return read;
}

absl::Status Truncated(const JobState& state, const SourceId& id, Offset from, Offset until) {
  const bool read = HasRead(state, id, from);
  return Error(Code::kDataLoss, "{} were lost when its log was truncated; {}",
               OffsetRange{id.partition, from, until},
               read ? fmt::format("to go on, give the job a position of at most {} (see "
                                  "'checkpoint reset' and --start_offsets)",
                                  from)
                    : "the job had not got that far, so a restart goes on without them");
}

}  // namespace

InputWatcher::InputWatcher(const KafkaOptions& options, const Settings& settings,
                           std::unique_ptr<kafka::Cluster> cluster)
    : options_(options),
      settings_(settings),
      cluster_(std::move(cluster)),
      pattern_(options.topic_pattern) {}

absl::StatusOr<Offsets> InputWatcher::Start(const Positions& checkpoint, OffsetStore* group) {
  WEIR_RETURN_IF_ERROR(Refresh());
  WEIR_ASSIGN_OR_RETURN(Offsets starts,
                        FindStartPositions(options_, OffsetsOf(checkpoint, options_.name), group,
                                           *cluster_, metadata_));
  for (const auto& [source, offset] : starts) partitions_[source].start = offset;
  if (starts.empty()) LogWarning("no topic matches '{}' yet", options_.topic_pattern);
  return starts;
}

// A topic that has an error keeps what was known of it.
absl::Status InputWatcher::Refresh() {
  next_discovery_ = Now() + settings_.discovery_interval;
  WEIR_ASSIGN_OR_RETURN(kafka::Metadata metadata, cluster_->Describe(options_.topics));
  if (options_.topics.empty()) {
    std::erase_if(metadata, [this](const auto& topic) {
      const bool internal = topic.first == "__consumer_offsets" ||
                            topic.first == "__transaction_state" ||
                            topic.first == "__share_group_state";
      return internal || !std::regex_match(topic.first, pattern_);
    });
  }
  for (const auto& [name, known] : metadata_) {
    const auto now = metadata.find(name);
    const bool gone = now == metadata.end() || absl::IsNotFound(now->second.status);
    if (!gone || !known.id.empty()) continue;
    for (const auto& [number, partition] : known.partitions) vanished_.insert({name, number});
  }
  absl::Status status;
  for (const std::string& name : options_.topics) {
    if (!metadata.contains(name)) {
      metadata[name].status = Error(Code::kUnavailable, "Kafka did not describe topic {}", name);
    }
  }
  for (auto& [name, topic] : metadata) {
    if (topic.status.ok()) continue;
    status.Update(topic.status);
    topic = metadata_[name];
  }
  metadata_ = std::move(metadata);
  return status;
}

absl::Status InputWatcher::Discover() {
  absl::Status status = Refresh();
  if (Persists(absl::IsNotFound(status), kDoubt, missing_topic_limit_)) return status;
  if (!absl::IsUnavailable(status) && !absl::IsNotFound(status)) WEIR_RETURN_IF_ERROR(status);
  if (settings_.drain) return absl::OkStatus();

  // A deleted topic no longer matches a pattern.
  std::erase_if(partitions_,
                [this](const auto& entry) { return !metadata_.contains(entry.first.topic); });
  std::vector<TopicPartition> added = kafka::PartitionsOf(metadata_);
  std::erase_if(added,
                [this](const TopicPartition& source) { return partitions_.contains(source); });
  const kafka::OffsetAnswers starts = cluster_->ListOffsets(metadata_, added, kEarliest);
  for (const auto& [source, offset] : starts.offsets) {
    LogInfo("now also reading {}", source);
    partitions_[source].start = offset;
  }
  if (absl::IsUnavailable(starts.status)) next_discovery_ = absl::InfinitePast();
  return absl::IsUnavailable(starts.status) ? absl::OkStatus() : starts.status;
}

absl::Status InputWatcher::Poll(const JobState& state, InputView& view) {
  if (!std::exchange(recalled_, true)) RecallEpochs(state);
  if (Now() >= next_discovery_) WEIR_RETURN_IF_ERROR(Discover());
  std::vector<TopicPartition> sources;
  sources.reserve(partitions_.size());
  for (const auto& [source, partition] : partitions_) sources.push_back(source);
  kafka::OffsetAnswers ends = cluster_->ListOffsets(metadata_, sources, kLatest);
  WEIR_RETURN_IF_ERROR(CheckEpochs(state, ends));
  if (!ends.status.ok()) {
    if (!absl::IsUnavailable(ends.status)) return ends.status;
    next_discovery_ = std::min(next_discovery_, Now() + absl::Milliseconds(50));
    if (throttle_.Allow(Now())) LogWarning("input '{}' is held up: {}", options_.name, ends.status);
  }
  for (auto& [source, partition] : partitions_) {
    const SourceId id{options_.name, source};
    WEIR_ASSIGN_OR_RETURN(view[id], View(source, partition, state, ends));
  }
  return absl::OkStatus();
}

// What earlier runs saw. A sink may already hold a slice that is not committed, so those count.
void InputWatcher::RecallEpochs(const JobState& state) {
  const auto recall = [this](const proto::Source& source, int64_t end) {
    const auto known = partitions_.find(IdOf(source).partition);
    if (source.input() != options_.name || known == partitions_.end()) return;
    if (source.leader_epoch() < 0 || source.topic_id() != metadata_[source.topic()].id) return;
    known->second.seen_epoch = source.leader_epoch();
    known->second.seen_end = Offset(end);
  };
  for (const auto& [id, position] : state.positions()) recall(position.source(), position.offset());
  state.ForEachUncommitted([&](const auto& slice) { recall(slice.source(), slice.until()); });
}

// A new leader may have lost the end of the log, and have taken other records at those offsets.
// Takes out of `ends` the partitions whose new leaders have yet to say.
absl::Status InputWatcher::CheckEpochs(const JobState& state, kafka::OffsetAnswers& ends) {
  std::map<TopicPartition, int32_t> changed;
  for (const auto& [source, end] : ends.offsets) {
    const auto partition = partitions_.find(source);
    if (partition == partitions_.end()) continue;
    Partition& known = partition->second;
    const int32_t epoch = kafka::FindPartition(metadata_, source)->leader_epoch;
    if (known.seen_epoch >= 0 && epoch > known.seen_epoch) {
      changed[source] = known.seen_epoch;
    } else {
      known.seen_end = epoch == known.seen_epoch ? std::max(known.seen_end, end) : end;
      known.seen_epoch = epoch;
    }
  }
  const kafka::OffsetAnswers answers = cluster_->EpochEnds(metadata_, changed);
  ends.status.Update(answers.status);
  for (const auto& [source, epoch] : changed) {
    const auto answer = answers.offsets.find(source);
    Partition& known = partitions_.at(source);
    if (answer == answers.offsets.end()) {
      ends.offsets.erase(source);
    } else if (answer->second >= Offset(0) && answer->second < known.seen_end) {
      return Truncated(state, {options_.name, source}, answer->second, known.seen_end);
    } else {
      known.seen_end = ends.offsets.at(source);
      known.seen_epoch = kafka::FindPartition(metadata_, source)->leader_epoch;
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<PartitionView> InputWatcher::View(const TopicPartition& source, Partition& partition,
                                                 const JobState& state,
                                                 const kafka::OffsetAnswers& ends) {
  PartitionView view;
  view.source = SourceOf({options_.name, source});
  view.start = partition.start;
  view.received = options_.mode == Mode::kReceiver;
  view.split_records = options_.split_records;
  if (const kafka::PartitionInfo* info = kafka::FindPartition(metadata_, source)) {
    view.source.set_topic_id(metadata_[source.topic].id);
    if (info->leader) view.leader = Aliases(info->leader->host);
  }

  const Positions& positions = state.positions();
  Offset position = partition.start;
  if (const auto known = positions.find({options_.name, source}); known != positions.end()) {
    position = Offset(known->second.offset());
    const std::string& id = known->second.source().topic_id();
    WEIR_RETURN_IF_ERROR(kafka::CheckTopicId(source.topic, id, view.source.topic_id()));
    if (!id.empty()) view.source.set_topic_id(id);
  }

  const auto end = ends.offsets.find(source);
  const bool answered = end != ends.offsets.end() && end->second >= Offset(0);
  if (answered && vanished_.contains(source)) {
    if (position > Offset(0) || HasRead(state, {options_.name, source}, Offset(0))) {
      return kafka::TopicReplacedError(source.topic);
    }
    // Nothing can be skipped, and the topic may only have been too new for one broker.
    vanished_.erase(source);
  }
  if (Persists(!answered, settings_.outage_limit, partition.silence_limit)) {
    return Error(Code::kUnavailable, "no end offset for {} within --outage_limit={}: {}", source,
                 settings_.outage_limit, ends.status);
  }
  if (Persists(answered && end->second < position, kDoubt, partition.truncation_limit)) {
    return Error(
        Code::kDataLoss,
        "{} ends at offset {}, before the job's position {}; its log was truncated or "
        "replaced, or the position is wrong; move that with 'checkpoint reset' or --start_offsets",
        source, end->second, position);
  }
  if (answered && end->second >= position) {
    if (settings_.drain && !partition.drain_end) partition.drain_end = end->second;
    view.end = end->second;
    view.source.set_leader_epoch(partition.seen_epoch);
  }
  if (partition.drain_end) view.end = partition.drain_end;

  if (options_.max_rate_per_partition) {
    WEIR_RETURN_IF_ERROR(Annotate(CatchExceptions([&] {
                                    view.max_rate = options_.max_rate_per_partition(source);
                                    return absl::OkStatus();
                                  }),
                                  "max_rate_per_partition"));
  }
  if (!view.max_rate) view.max_rate = settings_.max_rate_per_partition;
  if (view.max_rate && !(*view.max_rate >= 0)) {
    return Error(Code::kFailedPrecondition, "max_rate_per_partition gave {} for {}; use 0 or more",
                 *view.max_rate, source);
  }
  return view;
}

const std::vector<std::string>& InputWatcher::Aliases(const std::string& host) {
  // A broker may come back under its old name with a new address.
  if (Now() >= forget_aliases_) {
    aliases_.clear();
    forget_aliases_ = Now() + absl::Minutes(1);
  }
  const auto [entry, added] = aliases_.try_emplace(host);
  if (added) entry->second = HostAliases(host);
  return entry->second;
}

}  // namespace weir::driver
