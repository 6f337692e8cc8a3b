#include "driver/input/input_watcher.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "common/clock.h"
#include "common/net.h"
#include "common/status.h"
#include "driver/input/start_positions.h"

namespace weir::driver {
namespace {

constexpr absl::Duration kLeastSlack = absl::Milliseconds(20);
constexpr absl::Duration kMostSlack = absl::Milliseconds(250);

// Empty if the topic or its id is not known.
std::string_view TopicIdIn(const kafka::Metadata& metadata, const std::string& topic) {
  const auto found = metadata.find(topic);
  return found == metadata.end() ? std::string_view() : found->second.id;
}

// Starts a countdown in `limit` while `wrong` holds, and returns whether it has run out.
bool Persists(bool wrong, absl::Duration patience, absl::Time& limit) {
  limit = wrong ? std::min(limit, Now() + patience) : absl::InfiniteFuture();
  return Now() >= limit;
}

// Whether the job has committed, planned or received anything at or after `offset`.
bool HasRead(const JobProgress& progress, const SourceId& id, Offset offset) {
  const auto position = progress.positions().find(id);
  bool read = position != progress.positions().end() && Offset(position->second.offset()) > offset;
  progress.ForEachUncommitted([&](const proto::Slice& slice) {
    read |= IdOf(slice.source()) == id && Offset(slice.until()) > offset;
  });
  return read;
}

absl::Status Truncated(const JobProgress& progress, const SourceId& id, Offset from, Offset until) {
  const bool read = HasRead(progress, id, from);
  return Error(Code::kDataLoss, "{} were lost when its log was truncated; {}",
               OffsetRange{id.partition, from, until},
               read ? fmt::format("to go on, give the job a position of at most {} (see "
                                  "'checkpoint reset' and --start_offsets)",
                                  from)
                    : "the job had not got that far, so a restart goes on without them");
}

}  // namespace

InputWatcher::InputWatcher(const KafkaOptions& options, const WatchOptions& watch,
                           std::unique_ptr<kafka::Cluster> cluster)
    : options_(options),
      watch_(watch),
      cluster_(std::move(cluster)),
      pattern_(options.topic_pattern),
      slack_(std::clamp(watch.batch_interval / 4, kLeastSlack, kMostSlack)),
      leaders_(*cluster_, slack_) {}

InputWatcher::~InputWatcher() { cluster_->Interrupt(); }

absl::StatusOr<Offsets> InputWatcher::Start(const Positions& checkpoint, OffsetStore* group) {
  next_discovery_ = Now() + watch_.discovery_interval;
  WEIR_RETURN_IF_ERROR(Adopt(cluster_->Describe(options_.topics)));
  WEIR_ASSIGN_OR_RETURN(Offsets starts,
                        FindStartPositions(options_, OffsetsOf(checkpoint, options_.name), group,
                                           *cluster_, *metadata_));
  if (watch_.until) {
    WEIR_ASSIGN_OR_RETURN(
        until_offsets_,
        OffsetsAt(*cluster_, *metadata_, kafka::PartitionsOf(*metadata_), *watch_.until));
    for (const auto& [source, offset] : starts) {
      if (until_offsets_.contains(source)) continue;
      return Error(Code::kUnavailable, "Kafka gave no offset for --until in {}", source);
    }
  }
  for (const auto& [source, offset] : starts) partitions_[source].start = offset;
  if (starts.empty()) LogWarning("no topic matches '{}' yet", options_.topic_pattern);
  return starts;
}

// A topic that has an error keeps what was known of it.
absl::Status InputWatcher::Adopt(absl::StatusOr<kafka::Metadata> described) {
  WEIR_ASSIGN_OR_RETURN(kafka::Metadata metadata, std::move(described));
  if (options_.topics.empty()) {
    std::erase_if(metadata, [this](const auto& topic) {
      const bool internal = topic.first == "__consumer_offsets" ||
                            topic.first == "__transaction_state" ||
                            topic.first == "__share_group_state";
      return internal || !std::regex_match(topic.first, pattern_);
    });
  }
  for (const auto& [name, known] : *metadata_) {
    const auto now = metadata.find(name);
    const bool gone = now == metadata.end() || absl::IsNotFound(now->second.status);
    if (!gone || !known.id.empty()) continue;
    for (const auto& [number, partition] : known.partitions) {
      vanished_.try_emplace({name, number}, Now());
    }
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
    topic = metadata_->contains(name) ? metadata_->at(name) : kafka::TopicInfo();
  }
  metadata_ = std::make_shared<const kafka::Metadata>(std::move(metadata));
  return status;
}

absl::Status InputWatcher::Poll(PollFor purpose, const JobProgress& progress, InputView& view,
                                TopicCensus& census) {
  const bool first = !std::exchange(polled_, true);
  const absl::Duration patience = first ? kafka::kQueryTimeout : slack_;
  if (first) RecallEpochs(progress);
  if (first && !UnreadTopics(progress).empty()) next_discovery_ = absl::InfinitePast();
  if (absl::Status status = Discover(progress, patience, census); !status.ok()) {
    next_discovery_ = absl::InfinitePast();  // So that the next batch hears of it too.
    return status;
  }

  kafka::OffsetAnswers ends;
  std::map<Endpoint, LeaderQuestion> questions = Questions(ends.status);
  ResolveLeaders(questions, patience);
  for (const LeaderAnswer& answer : Ask(purpose, std::move(questions), ends.status)) {
    WEIR_RETURN_IF_ERROR(OnAnswer(answer, progress, ends.offsets));
  }
  if (!ends.status.ok()) {
    next_discovery_ = std::min(next_discovery_, Now() + absl::Milliseconds(50));
    if (throttle_.Allow(Now())) LogWarning("input '{}' is held up: {}", options_.name, ends.status);
  }
  for (auto& [source, partition] : partitions_) {
    const SourceId id{options_.name, source};
    WEIR_ASSIGN_OR_RETURN(view[id], View(purpose, source, partition, progress, ends));
  }
  return absl::OkStatus();
}

absl::Status InputWatcher::Discover(const JobProgress& progress, absl::Duration patience,
                                    TopicCensus& census) {
  if (std::optional<Description> late = describer_.Take(absl::InfinitePast())) {
    WEIR_RETURN_IF_ERROR(OnDescription(*std::move(late), progress, census));
  }
  if (describer_.busy() || Now() < next_discovery_) return absl::OkStatus();
  next_discovery_ = Now() + watch_.discovery_interval;
  describer_.Start([this, unread = UnreadTopics(progress)] {
    Description description;
    // By name, since a list of all topics also lacks those that this user may not see.
    if (!unread.empty())
      description.unread = cluster_->Describe(unread).value_or(kafka::Metadata());
    description.read = cluster_->Describe(options_.topics);
    return description;
  });
  std::optional<Description> fresh = describer_.Take(Now() + patience);
  return fresh ? OnDescription(*std::move(fresh), progress, census) : absl::OkStatus();
}

absl::Status InputWatcher::OnDescription(Description description, const JobProgress& progress,
                                         TopicCensus& census) {
  for (const auto& [name, topic] : description.unread) {
    if (absl::IsUnavailable(topic.status)) continue;
    census[{options_.name, name}] = !absl::IsNotFound(topic.status);
  }
  absl::Status status = Adopt(std::move(description.read));
  if (Persists(absl::IsNotFound(status), kDoubt, missing_topic_limit_)) return status;
  if (!absl::IsUnavailable(status) && !absl::IsNotFound(status)) WEIR_RETURN_IF_ERROR(status);
  if (watch_.drain) return absl::OkStatus();

  // A deleted topic no longer matches a pattern.
  std::erase_if(partitions_,
                [this](const auto& entry) { return !metadata_->contains(entry.first.topic); });
  std::erase_if(vanished_, [&](const auto& entry) {
    return !partitions_.contains(entry.first) &&
           !progress.positions().contains({options_.name, entry.first});
  });
  return absl::OkStatus();
}

// Those that have positions which could be forgotten. An offset store forgets none, and its offsets
// would be taken for those of a new topic with the same name.
std::vector<std::string> InputWatcher::UnreadTopics(const JobProgress& progress) const {
  std::set<std::string> topics;
  for (const auto& [id, position] : progress.positions()) {
    if (id.input != options_.name || options_.offset_store != nullptr) continue;
    if (!metadata_->contains(id.partition.topic)) topics.insert(id.partition.topic);
  }
  return {topics.begin(), topics.end()};
}

void InputWatcher::ResolveLeaders(const std::map<Endpoint, LeaderQuestion>& leaders,
                                  absl::Duration patience) {
  if (std::optional<Aliases> late = resolver_.Take(absl::InfinitePast()))
    aliases_ = *std::move(late);
  const bool all_known = std::ranges::all_of(
      leaders, [this](const auto& leader) { return aliases_.contains(leader.first.host); });
  // A broker may come back under its old name with a new address.
  if (resolver_.busy() || (all_known && Now() < resolve_again_)) return;
  resolve_again_ = Now() + absl::Minutes(1);
  std::set<std::string> hosts;
  for (const auto& [leader, question] : leaders) hosts.insert(leader.host);
  resolver_.Start([hosts = std::move(hosts)] {
    Aliases aliases;
    for (const std::string& host : hosts) aliases[host] = HostAliases(host);
    return aliases;
  });
  if (all_known) return;
  if (std::optional<Aliases> fresh = resolver_.Take(Now() + patience)) aliases_ = *std::move(fresh);
}

std::map<Endpoint, LeaderQuestion> InputWatcher::Questions(absl::Status& trouble) const {
  std::vector<TopicPartition> sources;
  if (!watch_.drain) sources = kafka::PartitionsOf(*metadata_);
  std::erase_if(sources, [this](const TopicPartition& source) { return Reads(source); });
  for (const auto& [source, partition] : partitions_) sources.push_back(source);
  std::map<Endpoint, LeaderQuestion> questions;
  for (auto& [leader, group] : kafka::GroupByLeader(*metadata_, sources, trouble)) {
    LeaderQuestion& question = questions[leader];
    question.metadata = metadata_;
    question.ends = std::move(group);
    for (const TopicPartition& source : question.ends) {
      const auto known = partitions_.find(source);
      if (known == partitions_.end()) {
        question.starts.push_back(source);
      } else if (const int32_t seen = known->second.seen_epoch;
                 seen >= 0 && kafka::FindPartition(*metadata_, source)->leader_epoch > seen) {
        question.epoch_ends[source] = seen;
      }
    }
  }
  return questions;
}

std::vector<LeaderAnswer> InputWatcher::Ask(PollFor purpose,
                                            std::map<Endpoint, LeaderQuestion> questions,
                                            absl::Status& trouble) {
  const absl::Time start = Now();
  std::vector<LeaderAnswer> answers = leaders_.Poll(std::move(questions), trouble);
  if (purpose == PollFor::kBatch) {
    answers.insert(answers.begin(), late_answers_.begin(), late_answers_.end());
    late_answers_.clear();
    return answers;
  }
  for (const LeaderAnswer& answer : answers) {
    if (answer.ends.empty()) continue;
    std::erase_if(late_answers_, [&answer](const LeaderAnswer& older) {
      return answer.ends.contains(older.ends.begin()->first);
    });
    if (answer.asked < start) late_answers_.push_back(answer);
  }
  return answers;
}

// Adds to `ends` what still holds of an answer, which may be to an earlier call's question.
absl::Status InputWatcher::OnAnswer(const LeaderAnswer& answer, const JobProgress& progress,
                                    Offsets& ends) {
  if (!absl::IsUnavailable(answer.status)) WEIR_RETURN_IF_ERROR(answer.status);
  for (const auto& [source, end] : answer.ends) {
    const kafka::PartitionInfo* now = kafka::FindPartition(*metadata_, source);
    const kafka::PartitionInfo* then = kafka::FindPartition(*answer.metadata, source);
    const auto vanished = vanished_.find(source);
    if (now == nullptr || then == nullptr || now->leader_epoch != then->leader_epoch ||
        TopicIdIn(*metadata_, source.topic) != TopicIdIn(*answer.metadata, source.topic) ||
        (vanished != vanished_.end() && answer.asked < vanished->second)) {
      continue;
    }
    if (!partitions_.contains(source)) {
      if (!answer.starts.contains(source)) continue;
      LogInfo("now also reading {}", source);
      partitions_[source].start = answer.starts.at(source);
    }
    Partition& known = partitions_.at(source);
    // A new leader may have lost the end of the log, and have taken other records at those offsets.
    if (known.seen_epoch >= 0 && now->leader_epoch > known.seen_epoch) {
      const auto kept = answer.epoch_ends.find(source);
      if (kept == answer.epoch_ends.end()) continue;
      if (kept->second >= Offset(0) && kept->second < known.seen_end) {
        return Truncated(progress, {options_.name, source}, kept->second, known.seen_end);
      }
    }
    known.seen_end = now->leader_epoch == known.seen_epoch ? std::max(known.seen_end, end) : end;
    known.seen_epoch = now->leader_epoch;
    ends[source] = end;
  }
  return absl::OkStatus();
}

// What earlier runs saw. A sink may already hold a slice that is not committed, so those count.
void InputWatcher::RecallEpochs(const JobProgress& progress) {
  const auto recall = [this](const proto::Source& source, int64_t end) {
    const auto known = partitions_.find(IdOf(source).partition);
    if (source.input() != options_.name || known == partitions_.end()) return;
    if (source.leader_epoch() < 0 || source.topic_id() != TopicIdIn(*metadata_, source.topic()))
      return;
    known->second.seen_epoch = source.leader_epoch();
    known->second.seen_end = Offset(end);
  };
  for (const auto& [id, position] : progress.positions())
    recall(position.source(), position.offset());
  progress.ForEachUncommitted([&](const auto& slice) { recall(slice.source(), slice.until()); });
}

absl::StatusOr<PartitionView> InputWatcher::View(PollFor purpose, const TopicPartition& source,
                                                 Partition& partition, const JobProgress& progress,
                                                 const kafka::OffsetAnswers& ends) {
  PartitionView view;
  view.source = SourceOf({options_.name, source});
  view.start = partition.start;
  view.received = options_.mode == Mode::kReceiver;
  view.split_records = options_.split_records;
  if (const kafka::PartitionInfo* info = kafka::FindPartition(*metadata_, source)) {
    view.source.set_topic_id(metadata_->at(source.topic).id);
    const auto aliases = info->leader ? aliases_.find(info->leader->host) : aliases_.end();
    if (aliases != aliases_.end()) view.leader = aliases->second;
  }

  const Positions& positions = progress.positions();
  Offset position = partition.start;
  if (const auto known = positions.find({options_.name, source}); known != positions.end()) {
    position = Offset(known->second.offset());
    const std::string& id = known->second.source().topic_id();
    WEIR_RETURN_IF_ERROR(kafka::CheckTopicId(source.topic, id, view.source.topic_id()));
    if (!id.empty()) view.source.set_topic_id(id);
  }

  const auto end = ends.offsets.find(source);
  const bool answered = end != ends.offsets.end() && end->second >= Offset(0);
  view.silent = !answered;
  if (answered && vanished_.contains(source)) {
    if (position > Offset(0) || HasRead(progress, {options_.name, source}, Offset(0))) {
      return kafka::TopicReplacedError(source.topic);
    }
    // Nothing can be skipped, and the topic may only have been too new for one broker.
    vanished_.erase(source);
  }
  if (Persists(!answered, watch_.outage_limit, partition.silence_limit) && !ends.status.ok()) {
    return Error(Code::kUnavailable, "no end offset for {} within --outage_limit={}: {}", source,
                 watch_.outage_limit, ends.status);
  }
  // A late answer may be behind a receiver, but then the position moves on.
  if (std::exchange(partition.position, position) != position) {
    partition.truncation_limit = absl::InfiniteFuture();
  }
  // An answer that was displayed comes again for the batch, and must not confirm itself.
  if (answered && purpose == PollFor::kBatch &&
      Persists(end->second < position, kDoubt, partition.truncation_limit)) {
    return Error(
        Code::kDataLoss,
        "{} ends at offset {}, before the job's position {}; its log was truncated or "
        "replaced, or the position is wrong; move that with 'checkpoint reset' or --start_offsets",
        source, end->second, position);
  }
  if (answered && end->second >= position) {
    if (watch_.drain && !partition.drain_end) {
      partition.drain_end =
          watch_.until ? std::min(end->second, until_offsets_.at(source)) : end->second;
    }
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
  if (!view.max_rate) view.max_rate = watch_.max_rate_per_partition;
  if (view.max_rate && !(*view.max_rate >= 0)) {
    return Error(Code::kFailedPrecondition, "max_rate_per_partition gave {} for {}; use 0 or more",
                 *view.max_rate, source);
  }
  return view;
}

}  // namespace weir::driver
