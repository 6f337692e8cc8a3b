#include "driver/checkpoint/adopt.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "common/hash.h"
#include "common/log.h"
#include "common/settings.h"
#include "common/status.h"

namespace weir::driver {
namespace {

constexpr const char* kRemedy =
    "run the earlier code and flags once more, and stop them with SIGTERM or --drain";

absl::Status CheckInputs(const JobProgress& stored, const Topology& topology) {
  const std::vector<const Node*> inputs = topology.inputs();
  const auto gone = [&inputs](const std::string& name) {
    return std::ranges::count(inputs, name, &Node::name) == 0;
  };
  for (const Node* input : inputs) {
    if (!OffsetsOf(stored.positions(), input->name).empty()) continue;
    for (const auto& [id, position] : stored.positions()) {
      if (!gone(id.input) || !Reads(input->as<InputNode>().kafka, id.partition.topic)) continue;
      return Error(Code::kFailedPrecondition,
                   "the checkpoint knows topic {0} under the input name '{1}', and '{2}' would "
                   "start it over; name the input '{1}'",
                   id.partition.topic, id.input, input->name);
    }
  }
  if (const proto::BatchPlan* plan = stored.unfinished()) {
    for (const proto::Slice& slice : plan->slices()) {
      if (!gone(slice.source().input())) continue;
      return Error(Code::kFailedPrecondition,
                   "batch {} is unfinished and reads input '{}', which this code lacks; {}",
                   plan->batch(), slice.source().input(), kRemedy);
    }
  }
  for (const proto::Replay& replay : stored.replays()) {
    for (const proto::Slice& slice : replay.plan().slices()) {
      if (!gone(slice.source().input())) continue;
      return Error(
          Code::kFailedPrecondition,
          "the saved state lacks batch {}, which reads input '{}', which this code lacks; {}",
          replay.plan().batch(), slice.source().input(), kRemedy);
    }
  }
  for (const proto::Slice& slice : stored.received()) {
    if (IsFromKafka(slice.source()) || !gone(slice.source().input())) continue;
    return Error(Code::kFailedPrecondition,
                 "blocks are waiting for input '{}', which this code lacks; {}",
                 slice.source().input(), kRemedy);
  }
  return absl::OkStatus();
}

// A replay passes through a new state on its way to those after it, and finds that one empty.
void WarnOfStatesAfter(const std::string& fresh, const Topology& topology) {
  std::set<StageId> reached;
  for (StageId id = 0; id < topology.stages().size(); ++id) {
    const Stage& stage = topology.stages()[id];
    const bool follows = std::ranges::any_of(
        stage.parents, [&reached](StageId parent) { return reached.contains(parent); });
    if (follows || stage.state == fresh) reached.insert(id);
    if (!follows || !stage.state) continue;
    LogWarning(
        "state '{}' was not saved before the last run ended, and is rebuilt from the rows of '{}', "
        "which starts empty; so it may differ from what it was",
        *stage.state, fresh);
  }
}

// A batch that runs again under other limits would give other results than the outputs have.
absl::Status AdoptLimits(const Node& node, bool must_replay, proto::State& state) {
  const std::string before = std::exchange(*state.mutable_limits(), node.limits);
  if (before.empty() || before == node.limits) return absl::OkStatus();
  if (must_replay) {
    return Error(Code::kFailedPrecondition,
                 "state '{}' had {} and now has {}, but the last run did not stop cleanly; {}",
                 node.name, before, node.limits, kRemedy);
  }
  LogWarning(
      "state '{}' had {} and now has {}; it keeps what it holds, but what it has let go does not "
      "come back",
      node.name, before, node.limits);
  return absl::OkStatus();
}

// A join that starts empty needs its table from the start.
void AdoptTables(const JobProgress& stored, const Topology& topology, proto::LogHead& head) {
  head.clear_tables();
  for (const Stage& stage : topology.stages()) {
    if (!stage.input || !topology.IsTable(*stage.input)) continue;
    head.add_tables(*stage.input);
    const auto fresh = std::ranges::find_if(
        stage.timing.keepers, [&](const auto& state) { return !stored.states().contains(state); });
    if (fresh == stage.timing.keepers.end() || OffsetsOf(stored.positions(), *stage.input).empty())
      continue;
    LogInfo("table '{}' is read again from its start, since '{}' is empty", *stage.input, *fresh);
    const auto of_table = [&](const auto& item) { return item.source().input() == *stage.input; };
    EraseIf(*head.mutable_positions(), of_table);
    for (proto::BatchPlan& plan : *head.mutable_unfinished()) {
      EraseIf(*plan.mutable_slices(), of_table);
      EraseIf(*plan.mutable_discovered(), of_table);
      if (plan.slices().empty()) continue;
      LogWarning(
          "batch {} is unfinished and runs before that, so in '{}' its rows meet an empty table",
          plan.batch(), *fresh);
    }
  }
}

// A field that comes or goes is no change of type. One that has gone is remembered, since old cells
// still have it and its number must not come back as something else.
absl::Status AdoptType(const Node& node, google::protobuf::Map<std::string, std::string>& stored) {
  const auto& state = node.as<StateNode>();
  const auto refuse = [&node](const std::string& why) {
    return Error(Code::kFailedPrecondition,
                 "{}; change it back, or start that state afresh with 'checkpoint reset "
                 "--drop_state={}'",
                 why, node.name);
  };
  for (const auto& [part, type] : state.type) {
    const auto before = stored.find(part);
    if (part.starts_with(StateNode::kNameOf) || before == stored.end() || before->second == type)
      continue;
    const auto name = state.type.find(std::string(StateNode::kNameOf) + part);
    return refuse(fmt::format("the {}{} of state '{}' was {} and is now {}", part,
                              name == state.type.end() ? "" : " (" + name->second + ")", node.name,
                              before->second, type));
  }
  for (const auto& [part, name] : state.type) {
    if (stored.empty() || stored.contains(part)) continue;
    if (part.starts_with(StateNode::kFromStart)) {
      return refuse(fmt::format("state '{}' does not have {} for the rows that it has seen so far",
                                node.name, name));
    }
    if (state.warns_of_new_fields && part.starts_with(StateNode::kNameOf)) {
      LogWarning("column {} is new to state '{}', and is NULL in the rows that it already has",
                 name, node.name);
    }
  }
  for (auto it = stored.begin(); it != stored.end();) {
    const bool renewed =
        it->first.starts_with(StateNode::kNameOf) || it->first.starts_with(StateNode::kFromStart);
    it = renewed ? stored.erase(it) : std::next(it);
  }
  stored.insert(state.type.begin(), state.type.end());
  return absl::OkStatus();
}

absl::Status AdoptStates(const Topology& topology, proto::LogHead& head) {
  const std::vector<const Node*> nodes = topology.states();
  for (const auto& [name, state] : std::map(head.states().begin(), head.states().end())) {
    if (std::ranges::count(nodes, name, &Node::name) > 0) continue;
    if (IsTwoPhase(state)) {
      if (!state.staged().empty() || !head.replays().empty() || !head.unfinished().empty()) {
        return Error(Code::kFailedPrecondition,
                     "output '{}' has yet to commit its last rows, and this code lacks it; {}",
                     name, kRemedy);
      }
      head.mutable_states()->erase(name);
      continue;
    }
    return Error(Code::kFailedPrecondition,
                 "the checkpoint has state '{0}', which this code lacks; give its operator that "
                 "name, or discard it with 'checkpoint reset --drop_state={0}'",
                 name);
  }
  if (head.states().empty()) head.set_snapshot_batch(head.committed_batch());
  for (const Node* node : nodes) {
    if (!head.states().contains(node->name)) {
      (*head.mutable_states())[node->name].set_first_batch(head.committed_batch() + 1);
      if (!head.replays().empty()) WarnOfStatesAfter(node->name, topology);
    }
    WEIR_RETURN_IF_ERROR(AdoptType(*node, *(*head.mutable_states())[node->name].mutable_type()));
    WEIR_RETURN_IF_ERROR(AdoptLimits(*node, !head.replays().empty() || !head.unfinished().empty(),
                                     (*head.mutable_states())[node->name]));
  }
  return absl::OkStatus();
}

}  // namespace

proto::LogHead NewJob(const std::string& id, std::optional<int> lanes) {
  proto::LogHead head;
  head.set_job_id(id);
  head.set_key_groups(kKeyGroups);
  head.set_lanes(static_cast<uint32_t>(lanes.value_or(kDefaultLanes)));
  head.set_folds_lanes(!lanes);
  return head;
}

proto::LogHead NewJobInMemory(const Topology& topology, proto::LogHead head) {
  for (const Node* node : topology.states()) {
    if (node->committer() != nullptr) (*head.mutable_states())[node->name];
  }
  return head;
}

absl::StatusOr<proto::LogHead> Adopt(const JobProgress& stored, const Topology& topology) {
  proto::LogHead head = stored.ToLogHead();
  if (head.key_groups() != kKeyGroups) {
    return Error(Code::kFailedPrecondition,
                 "the checkpoint has {} key groups and this program {}; use the Weir that wrote it",
                 head.key_groups(), kKeyGroups);
  }
  WEIR_RETURN_IF_ERROR(CheckInputs(stored, topology));
  WEIR_RETURN_IF_ERROR(AdoptStates(topology, head));
  AdoptTables(stored, topology, head);

  // An input that is back in direct mode reads those records from Kafka instead.
  EraseIf(*head.mutable_received(), [inputs = topology.inputs()](const proto::Slice& slice) {
    const auto input = std::ranges::find(inputs, slice.source().input(), &Node::name);
    return input == inputs.end() || (*input)->as<InputNode>().receivers == 0;
  });

  // Open lanes may hold part of a batch, or rows that are not yet visible. That stays true of an
  // output that is missing from this code, so its layout is kept in case it comes back.
  auto& layouts = *head.mutable_output_layouts();
  if (!stored.lanes_open()) layouts.clear();
  const std::map<std::string, std::string> outputs = topology.OutputLayouts();
  const auto is_new = [&layouts](const auto& output) { return !layouts.contains(output.first); };
  for (const auto& [name, layout] : layouts) {
    if (outputs.contains(name)) continue;
    if (std::ranges::any_of(outputs, is_new)) {
      return Error(Code::kFailedPrecondition,
                   "output '{}' was left half-written, and looks renamed; {}", name, kRemedy);
    }
    LogWarning("output '{}' is gone, and was left half-written; its last rows may stay hidden",
               name);
  }
  for (const auto& [name, layout] : outputs) {
    const std::string& before = layouts.insert({name, layout}).first->second;
    if (before == layout) continue;
    return Error(Code::kFailedPrecondition,
                 "output '{}' is now partitioned as {}, and was left half-written as {}; {}", name,
                 layout, before, kRemedy);
  }
  EraseIf(*head.mutable_markers(),
          [&layouts](const proto::Marker& marker) { return !layouts.contains(marker.output()); });
  head.set_lanes(topology.lanes());
  return head;
}

absl::StatusOr<JobProgress> Resume(Checkpoint& checkpoint, bool lanes_given, Topology& topology) {
  if (!lanes_given) {
    WEIR_ASSIGN_OR_RETURN(topology,
                          Topology::Create(topology.graph(), checkpoint.inherited().lanes()));
  }
  WEIR_ASSIGN_OR_RETURN(proto::LogHead start, Adopt(checkpoint.inherited(), topology));
  if (lanes_given) start.set_folds_lanes(false);
  WEIR_RETURN_IF_ERROR(checkpoint.Rewrite(start));
  return JobProgress(start);
}

}  // namespace weir::driver
