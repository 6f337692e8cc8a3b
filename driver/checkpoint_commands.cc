#include "driver/checkpoint_commands.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>
#include <vector>

#include "common/log.h"
#include "common/status.h"
#include "driver/checkpoint/consequences.h"
#include "driver/checkpoint/lease.h"
#include "driver/checkpoint/log_format.h"
#include "driver/input/start_positions.h"
#include "kafka/clients.h"

namespace weir::driver {
namespace {

using Json = nlohmann::ordered_json;

Json SourceJson(const proto::Source& source) {
  return {{"input", source.input()}, {"topic", source.topic()}, {"partition", source.partition()}};
}

// Where --start puts every partition that the topics have now. Adds to `replaced` the topics that
// have been created again since the job read them.
absl::StatusOr<Offsets> AskKafka(const JobDefinition& job, const JobProgress& progress,
                                 const std::set<std::string>& topics,
                                 std::set<std::string>& replaced) {
  if (job.settings.brokers.empty()) return absl::InvalidArgumentError("--start needs --brokers");
  WEIR_ASSIGN_OR_RETURN(const auto cluster,
                        kafka::MakeCluster({job.settings.brokers, job.kafka_properties},
                                           job.why_librdkafka.has_value()));
  WEIR_ASSIGN_OR_RETURN(const kafka::Metadata metadata,
                        cluster->Describe({topics.begin(), topics.end()}));
  for (const auto& [name, topic] : metadata) WEIR_RETURN_IF_ERROR(topic.status);
  for (const auto& [id, position] : progress.positions()) {
    const auto topic = metadata.find(id.partition.topic);
    if (topic == metadata.end()) continue;
    if (!kafka::CheckTopicId(topic->first, position.source().topic_id(), topic->second.id).ok()) {
      replaced.insert(topic->first);
    }
  }
  return OffsetsAt(*cluster, metadata, kafka::PartitionsOf(metadata), job.settings.start);
}

// A table that moved would lose changes, or apply old ones over new.
std::set<std::string> TopicsToMove(const JobProgress& progress,
                                   const std::vector<std::string>& named) {
  std::set<std::string> topics(named.begin(), named.end());
  std::set<std::string> tables;
  for (const auto& [id, position] : progress.positions()) {
    if (named.empty()) (progress.is_table(id.input) ? tables : topics).insert(id.partition.topic);
  }
  for (const std::string& topic : tables) {
    if (topics.contains(topic)) continue;
    LogInfo("topic {} is a table, and stays where it is unless --topics names it", topic);
  }
  return topics;
}

// Replaces the positions of `whole_topics`, and those of the partitions in `targets`.
proto::LogHead Move(const JobProgress& progress, const std::set<std::string>& whole_topics,
                    const Offsets& targets) {
  const auto moves = [&](const auto& item) {
    return whole_topics.contains(item.source().topic()) ||
           targets.contains(IdOf(item.source()).partition);
  };
  proto::LogHead head = progress.ToLogHead();
  EraseIf(*head.mutable_positions(), moves);
  EraseIf(*head.mutable_received(), moves);
  // The other partitions still replay their part of the batch, and so stay exactly-once.
  for (proto::BatchPlan& plan : *head.mutable_unfinished()) {
    EraseIf(*plan.mutable_slices(), moves);
    EraseIf(*plan.mutable_discovered(), moves);
  }
  // Rows that are read again would otherwise all be late.
  EraseIf(*head.mutable_event_times(), moves);
  if (!targets.empty()) head.clear_watermark_ms();
  std::map<std::string, std::set<std::string>> readers;
  for (const auto& [id, position] : progress.positions())
    readers[id.partition.topic].insert(id.input);
  for (const auto& [source, offset] : targets) {
    for (const std::string& input : readers[source.topic]) {
      // No topic id, since the topic may have been created anew.
      proto::Position& position = *head.add_positions();
      *position.mutable_source() = SourceOf({input, source});
      position.set_offset(offset.value());
    }
  }
  return head;
}

absl::Status DropStates(const std::vector<std::string>& names, proto::LogHead& head) {
  for (const std::string& name : names) {
    if (head.mutable_states()->erase(name) > 0) continue;
    return Error(Code::kInvalidArgument, "the checkpoint has no state '{}'", name);
  }
  if (head.states().empty()) head.clear_replays();
  return absl::OkStatus();
}

// The next run takes these outputs' markers and signatures as it finds them.
absl::Status AcceptOutputs(const std::vector<std::string>& names, proto::LogHead& head) {
  for (const std::string& name : names) {
    if (!head.output_layouts().contains(name)) {
      return Error(Code::kInvalidArgument, "the checkpoint has no output '{}'", name);
    }
    EraseIf(*head.mutable_markers(),
            [&name](const proto::Marker& marker) { return marker.output() == name; });
    head.add_accepted_outputs(name);
  }
  return absl::OkStatus();
}

// A state is also dropped because it is damaged, so this does without its keys if it must.
std::string ContentsOf(const std::string& name, const JobProgress& progress,
                       const std::string& checkpoint, const CountKeys& count_keys) {
  const auto pinned = PinCheckpoint(checkpoint, name);
  const absl::StatusOr<int64_t> keys =
      pinned.ok() ? count_keys(*pinned, name) : absl::StatusOr<int64_t>(pinned.status());
  uint64_t bytes = 0;
  for (const proto::StateFile& file : progress.states().at(name).files()) bytes += file.size();
  std::string text = fmt::format("{} in {} bytes as of batch {}",
                                 keys.ok() ? Counted(*keys, "key") : "keys that cannot be read",
                                 bytes, progress.snapshot_batch());
  if (progress.replays().empty()) return text;
  return fmt::format("{}, and what the job added up to batch {}", text, progress.committed_batch());
}

void WarnOfReset(const JobProgress& before, const JobProgress& after,
                 const std::set<std::string>& replaced, const Settings& settings,
                 const ResetOptions& options) {
  for (const std::string& topic : replaced) {
    LogWarning("topic {} was created again; what the job had not read of the old one is lost",
               topic);
  }
  const bool repeats = WarnOfMoves(before, after, replaced);
  for (const auto& [name, state] : std::map(after.states().begin(), after.states().end())) {
    if (!repeats) break;
    if (IsTwoPhase(state)) continue;
    if (state.type().contains("operator") &&
        state.type().at("operator").starts_with("a join with a table")) {
      LogWarning(
          "state '{0}' has let go of its table's old rows, so those records meet newer ones; to "
          "read "
          "the table again, reset with --drop_state={0}",
          name);
      continue;
    }
    LogWarning(
        "state '{0}' is kept, so any of those records that reach it are counted twice; to start it "
        "empty, reset with --drop_state={0}, or to take state and positions back together, restore "
        "a savepoint",
        name);
  }
  for (const std::string& name : settings.drop_state) {
    if (IsTwoPhase(before.states().at(name))) {
      LogWarning("output '{}' never gets the rows that it has not committed yet", name);
      continue;
    }
    LogWarning(
        "state '{}' is discarded, with {}; totals start from nothing, and open windows and rows "
        "that wait in it are never emitted; {}",
        name, ContentsOf(name, before, settings.checkpoint, options.count_keys),
        repeats ? "only the records from the new positions on will rebuild it"
                : "the job will not read its records again, unless you reset with --start too");
  }
  for (const std::string& name : settings.accept_output) {
    LogWarning(
        "output '{}' is taken as it is: rows that it lacks of batches up to {} stay missing{}",
        name, before.committed_batch(), repeats ? ", apart from those that are read again" : "");
  }
}

Json StatesOf(const JobProgress& progress) {
  Json states = Json::object();
  for (const auto& [name, state] : std::map(progress.states().begin(), progress.states().end())) {
    uint64_t bytes = 0;
    for (const proto::StateFile& file : state.files()) bytes += file.size();
    states[name] = {{"type", std::map(state.type().begin(), state.type().end())},
                    {"files", state.files_size()},
                    {"bytes", bytes}};
  }
  return states;
}

}  // namespace

absl::StatusOr<std::string> ShowCheckpoint(const std::string& checkpoint) {
  WEIR_ASSIGN_OR_RETURN(const NamedCheckpoint named, NamedCheckpoint::Open(checkpoint));
  WEIR_ASSIGN_OR_RETURN(const JobProgress progress, named.Read());
  Json positions = Json::array();
  for (const auto& [id, position] : progress.positions()) {
    positions.emplace_back(SourceJson(position.source()))["offset"] = position.offset();
  }
  Json unfinished = Json::array();
  if (const proto::BatchPlan* plan = progress.unfinished()) {
    Json ranges = Json::array();
    for (const proto::Slice& slice : plan->slices()) {
      ranges.emplace_back(SourceJson(slice.source()))
          .update({{"from", slice.from()}, {"until", slice.until()}});
    }
    unfinished.push_back({{"batch", plan->batch()}, {"ranges", std::move(ranges)}});
  }
  return Json{{"format", kLogVersion},
              {"job_id", progress.job_id()},
              {"lanes", progress.lanes()},
              {"committed_batch", progress.committed_batch().value()},
              {"positions", std::move(positions)},
              {"watermark_ms", progress.watermark_ms() ? Json(*progress.watermark_ms()) : Json()},
              {"states", StatesOf(progress)},
              {"batches_to_replay", progress.replays().size()},
              {"waiting_slices", progress.received().size()},
              {"unfinished", std::move(unfinished)}}
             .dump(2) +
         "\n";
}

absl::Status ResetCheckpoint(const JobDefinition& job, const ResetOptions& options) {
  const Settings& settings = job.settings;
  if (!options.to_start && settings.start_offsets.empty() && settings.drop_state.empty() &&
      settings.accept_output.empty()) {
    return absl::InvalidArgumentError(
        "say where to, with --start=earliest|latest|TIME or "
        "--start_offsets=TOPIC:PARTITION:OFFSET, or give --drop_state=NAME or "
        "--accept_output=NAME");
  }
  WEIR_ASSIGN_OR_RETURN(const NamedCheckpoint named, NamedCheckpoint::Open(settings.checkpoint));
  WEIR_ASSIGN_OR_RETURN(JobProgress progress, named.Read());
  std::unique_ptr<Lease> lease;
  if (!options.dry_run) {
    WEIR_ASSIGN_OR_RETURN(lease, Lease::AcquireIfIdle(*named.log, {}, settings.lease));
    progress = lease->checkpoint().inherited();
  }

  std::set<std::string> known;
  for (const auto& [id, position] : progress.positions()) known.insert(id.partition.topic);
  for (const std::string& topic : settings.topics) {
    if (known.contains(topic)) continue;
    return Error(Code::kInvalidArgument, "the checkpoint has no topic '{}'", topic);
  }
  for (const auto& [source, offset] : settings.start_offsets) {
    const auto is_it = [&source](const auto& entry) { return entry.first.partition == source; };
    if (std::ranges::any_of(progress.positions(), is_it)) continue;
    return Error(Code::kInvalidArgument, "the checkpoint has no {}", source);
  }

  Offsets targets = settings.start_offsets;
  std::set<std::string> whole_topics;
  std::set<std::string> replaced;
  if (options.to_start) whole_topics = TopicsToMove(progress, settings.topics);
  if (!whole_topics.empty()) {
    WEIR_ASSIGN_OR_RETURN(Offsets found, AskKafka(job, progress, whole_topics, replaced));
    targets.merge(found);
  }
  proto::LogHead head = Move(progress, whole_topics, targets);
  WEIR_RETURN_IF_ERROR(DropStates(settings.drop_state, head));
  WEIR_RETURN_IF_ERROR(AcceptOutputs(settings.accept_output, head));
  WarnOfReset(progress, JobProgress(head), replaced, settings, options);
  return options.dry_run ? absl::OkStatus() : lease->checkpoint().Rewrite(head);
}

}  // namespace weir::driver
