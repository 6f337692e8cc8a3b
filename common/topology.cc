#include "common/topology.h"

#include <algorithm>
#include <ranges>
#include <regex>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "common/status.h"

namespace weir {
namespace {

bool Contains(const Stage& stage, NodeId id) { return std::ranges::binary_search(stage.nodes, id); }

absl::Status CheckNames(const Graph& graph) {
  std::set<std::pair<std::string, std::string>> seen;
  for (const Node& node : graph.nodes) {
    const bool input = node.is<InputNode>();
    const bool state = node.is<StateNode>();
    if (node.name.empty() && !input && !state && !node.is<SinkNode>()) continue;
    const char* what = state ? "operator's state" : input ? "input" : "output";
    const auto allowed = [](char c) { return absl::ascii_isalnum(c) || c == '_' || c == '-'; };
    if (node.name.empty() || node.name.size() > 64 || !std::ranges::all_of(node.name, allowed)) {
      return Error(Code::kInvalidArgument,
                   "'{}' cannot name an {}; use 1 to 64 letters, digits, '_' and '-'", node.name,
                   what);
    }
    if (node.committer() != nullptr && !seen.emplace("output", node.name).second) what = "output";
    if (!seen.emplace(what, node.name).second) {
      return Error(Code::kInvalidArgument, "two {}s are named '{}'; give each its own name", what,
                   node.name);
    }
  }
  return absl::OkStatus();
}

std::string InputLayout(const Stage& stage, uint32_t lanes) {
  return fmt::format("input:{}/{}", *stage.input, lanes);
}

// Which nodes lead to an output.
std::vector<bool> FindLive(const Graph& graph) {
  std::vector<bool> live(graph.nodes.size());
  for (size_t id = graph.nodes.size(); id-- > 0;) {
    if (!live[id] && !graph.nodes[id].is_output()) continue;
    live[id] = true;
    for (const NodeId parent : graph.nodes[id].parents) live[parent] = true;
  }
  return live;
}

}  // namespace

bool Reads(const KafkaOptions& input, const std::string& topic) {
  return input.topics.empty() ? std::regex_match(topic, std::regex(input.topic_pattern))
                              : std::ranges::count(input.topics, topic) > 0;
}

absl::StatusOr<Topology> Topology::Create(Graph graph, uint32_t lanes) {
  WEIR_RETURN_IF_ERROR(CheckNames(graph));
  if (std::ranges::none_of(graph.nodes, &Node::is_output)) {
    return absl::InvalidArgumentError(
        "the job has no output; end a stream with Write, Print or ForEachPartition");
  }
  const std::vector<bool> live = FindLive(graph);
  Topology topology(std::move(graph), lanes);
  std::map<NodeId, uint32_t> lanes_used;
  for (NodeId root = 0; root < live.size(); ++root) {
    if (!live[root] || !topology.node(root).starts_stage()) continue;
    Stage stage = topology.BuildStage(root, live);
    WEIR_RETURN_IF_ERROR(topology.FindEventTime(stage));
    for (const NodeId id : stage.nodes) {
      if (!topology.node(id).is<SinkNode>()) continue;
      stage.first_lanes[id] = lanes_used[id];
      lanes_used[id] += stage.width;
      if (topology.node(id).port == internal::kBadRowsPort) {
        stage.bad_rows_sink = id;
      } else {
        stage.runs_when_empty = true;
      }
    }
    stage.can_fold = stage.input && stage.has_lanes() &&
                     std::ranges::all_of(stage.first_lanes, [&](const auto& sink) {
                       return topology.node(sink.first).template as<SinkNode>().target.has_value();
                     });
    topology.stages_.push_back(std::move(stage));
  }
  for (const Stage& stage : topology.stages_ | std::views::reverse) {
    for (const StageId id : stage.parents) topology.stages_[id].feeds_state |= stage.feeds_state;
  }
  return topology;
}

// The watermark follows partitions, and after a shuffle a row has none.
absl::Status Topology::FindEventTime(Stage& stage) const {
  for (const NodeId id : stage.nodes) {
    const auto* transform = std::get_if<internal::TransformNode>(&node(id).kind);
    if (transform == nullptr || !transform->event_time) continue;
    if (!stage.input || stage.event_time) {
      return Error(Code::kInvalidArgument,
                   "{} cannot have this WithEventTime; call it once for each input, before any "
                   "shuffle",
                   stage.name);
    }
    stage.event_time = transform->event_time;
  }
  return absl::OkStatus();
}

Stage Topology::BuildStage(NodeId root, const std::vector<bool>& live) const {
  Stage stage;
  stage.nodes = {root};
  stage.sees_ranges = node(root).reads_shuffle();
  for (NodeId id = root + 1; id < live.size(); ++id) {
    const auto in_stage = [&stage](NodeId parent) { return Contains(stage, parent); };
    if (live[id] && !node(id).reads_shuffle() && std::ranges::any_of(node(id).parents, in_stage)) {
      stage.nodes.push_back(id);
      stage.has_outputs |= node(id).is_output();
      stage.sees_ranges |= node(id).sees_ranges || node(id).is<SinkNode>();
      stage.gathers_partitions |= node(id).gathers_partitions;
    }
  }
  for (const NodeId id : stage.nodes) {
    if (!node(id).sql.empty()) stage.sql.push_back(node(id).sql);
  }
  if (node(root).is<InputNode>()) {
    stage.name = fmt::format("input '{}'", node(root).name);
    stage.input = node(root).name;
    stage.width = lanes_;
    stage.timing = InputTiming::Of(graph_, root, live);
    return stage;
  }
  stage.name = "the stage after " + node(root).verb;
  stage.shuffle = node(root).parents.front();
  stage.runs_when_empty = node(stage.shuffle).as<ShuffleWriteNode>().read_when_empty;
  stage.width = Partitions(stage.shuffle);
  if (node(root).is<StateNode>()) {
    stage.state = node(root).name;
    stage.name = fmt::format("{} '{}'", node(root).verb, *stage.state);
    stage.runs_when_empty = stage.feeds_state = stage.follows_state = true;
  }
  for (StageId id = 0; id < stages_.size(); ++id) {
    if (!Contains(stages_[id], stage.shuffle)) continue;
    stage.parents.push_back(id);
    stage.follows_state |= stages_[id].follows_state;
  }
  return stage;
}

std::vector<const Node*> Topology::inputs() const {
  std::vector<const Node*> inputs;
  for (const Stage& stage : stages_) {
    if (stage.input) inputs.push_back(&node(stage.nodes.front()));
  }
  return inputs;
}

bool Topology::IsTable(const std::string& input) const {
  const auto stage = std::ranges::find(stages_, std::optional(input), &Stage::input);
  return stage != stages_.end() && node(stage->nodes.front()).as<InputNode>().table;
}

std::vector<const Node*> Topology::states() const {
  std::vector<const Node*> states;
  for (const Stage& stage : stages_) {
    if (stage.state) states.push_back(&node(stage.nodes.front()));
  }
  return states;
}

bool Topology::HasOpenWindows(int64_t clock_ms) const {
  return std::ranges::any_of(states(), [&](const Node* state) {
    return state->time_use || state->slide_ms > graph_.batch_interval_ms ||
           (state->slide_ms > 0 && clock_ms % state->slide_ms != 0);
  });
}

bool Topology::CanRest() const {
  return std::ranges::all_of(stages_, [this](const Stage& stage) {
    if (stage.state) return node(stage.nodes.front()).rests;
    return stage.input || !node(stage.shuffle).as<ShuffleWriteNode>().read_when_empty;
  });
}

std::vector<std::string> Topology::OutputsFrom(NodeId from) const {
  std::vector<bool> reached(graph_.nodes.size());
  std::vector<std::string> names;
  for (NodeId id = from; id < reached.size(); ++id) {
    const Node& next = node(id);
    const auto leads_here = [&reached](NodeId parent) { return reached[parent]; };
    reached[id] = id == from || (next.port != internal::kBadRowsPort &&
                                 std::ranges::any_of(next.parents, leads_here));
    if (reached[id] && next.is_output()) names.push_back(next.name.empty() ? next.verb : next.name);
  }
  return names;
}

uint32_t Topology::Partitions(NodeId shuffle) const {
  const int fixed = node(shuffle).as<ShuffleWriteNode>().partitions;
  return fixed > 0 ? static_cast<uint32_t>(fixed) : lanes_;
}

// After a shuffle by key, it makes no difference how the rows were split into tasks before it.
std::string Topology::Layout(const Stage& stage, bool before_keys) const {
  if (stage.input) {
    // Lanes for bad rows alone are given only to stages where they change no later task's rows.
    const bool grouped = stage.first_lanes.size() > (stage.bad_rows_sink ? 1 : 0) && !before_keys;
    return InputLayout(stage, grouped ? stage.width : 0);
  }
  const auto& shuffle = node(stage.shuffle).as<ShuffleWriteNode>();
  const bool round_robin = shuffle.partitions > 0 && !shuffle.gathers;
  std::vector<std::string> parents;
  parents.reserve(stage.parents.size());
  for (const StageId parent : stage.parents)
    parents.push_back(Layout(stages_[parent], before_keys || shuffle.partitions == 0 ||
                                                  (shuffle.gathers && stages_[parent].input)));
  // Checkpoints hold these words.
  const char* kind = round_robin ? "deal" : shuffle.gathers ? "gather" : "keys";
  return fmt::format("{}/{}({})", kind, stage.width, absl::StrJoin(parents, "+"));
}

std::map<std::string, std::string> Topology::OutputLayouts() const {
  std::map<std::string, std::string> layouts;
  for (const Stage& stage : stages_) {
    for (const auto& [sink, first_lane] : stage.first_lanes) {
      layouts[node(sink).name] +=
          (first_lane == 0 ? "" : "+") +
          (stage.input ? InputLayout(stage, stage.width) : Layout(stage, false));
    }
  }
  return layouts;
}

std::string Topology::Describe() const {
  std::string text;
  for (const Node& node : graph_.nodes) {
    const int partitions = node.is<ShuffleWriteNode>() ? node.as<ShuffleWriteNode>().partitions : 0;
    text += fmt::format("{}:{}/{}({}){}{} ", node.verb, node.name, partitions,
                        absl::StrJoin(node.parents, ","), node.emits.schema, node.sql);
  }
  return text + absl::StrJoin(graph_.counters, ",");
}

}  // namespace weir
