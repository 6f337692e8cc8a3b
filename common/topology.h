// A job's graph, checked and cut into stages. The driver and each executor derive the same one.

#ifndef WEIR_COMMON_TOPOLOGY_H_
#define WEIR_COMMON_TOPOLOGY_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "common/input_timing.h"
#include "weir/internal/graph.h"

namespace weir {

using internal::Graph;
using internal::InputNode;
using internal::Node;
using internal::NodeId;
using internal::ShuffleWriteNode;
using internal::SinkNode;
using internal::StateNode;

// An index into Topology::stages(). A stage comes after those that it reads from.
using StageId = uint32_t;

// All that can be computed from one input or one shuffle without another shuffle. A node after a
// Union belongs to several stages.
struct Stage {
  std::string name;
  // The root first, and parents before children.
  std::vector<NodeId> nodes;

  // The input that it reads, or else the ShuffleWriteNode and the stages that contain it.
  std::optional<std::string> input;
  NodeId shuffle = 0;
  std::vector<StageId> parents;
  bool runs_when_empty = false;  // Whether its operators do, after a shuffle.

  // The name of its state, if it has any.
  std::optional<std::string> state;
  // Whether it has state, or is before or after a stage that does.
  bool feeds_state = false;
  bool follows_state = false;
  // For an input whose rows get event times.
  std::optional<EventTimeOptions> event_time;
  // For any input.
  InputTiming timing;

  // The partitions of its shuffle, or the lanes that its input's partitions map to.
  uint32_t width = 0;
  // For each of its sinks, the lane that its first task writes. A stage with a sink runs exactly
  // `width` tasks in every batch.
  std::map<NodeId, uint32_t> first_lanes;
  // The one among those that takes the dead letters of its bad rows.
  std::optional<NodeId> bad_rows_sink;
  // Whether it has an output of any kind.
  bool has_outputs = false;
  // Whether it reads an input, and has sinks that all write to Kafka. See
  // driver/scheduler/lane_fold.h.
  bool can_fold = false;
  // Whether its tasks get all of Batch::ranges: for a sink, for a node that sees them, and after a
  // shuffle, where an error names them.
  bool sees_ranges = false;
  bool gathers_partitions = false;  // One of its nodes does.
  std::vector<std::string> sql;     // Of those of its nodes that have any.

  bool has_lanes() const { return !first_lanes.empty(); }
};

// Whether the topic is in the input's list, or matches its pattern.
bool Reads(const KafkaOptions& input, const std::string& topic);

// Immutable, so any thread may use it.
class Topology {
 public:
  // Fails with InvalidArgument if the graph has no output, a bad or repeated name, or
  // WithEventTime() in the wrong place.
  static absl::StatusOr<Topology> Create(Graph graph, uint32_t lanes);

  uint32_t lanes() const { return lanes_; }
  const Node& node(NodeId id) const { return graph_.nodes[id]; }
  const std::vector<Stage>& stages() const { return stages_; }
  const Graph& graph() const { return graph_; }
  const std::vector<std::string>& counters() const { return graph_.counters; }

  // The inputs that lead to an output.
  std::vector<const Node*> inputs() const;

  // Whether the job has an input of that name, which is a table.
  bool IsTable(const std::string& input) const;

  // The nodes that have state and lead to an output.
  std::vector<const Node*> states() const;

  // Whether rows may be waiting in a window when the windows' clock is at that time.
  bool HasOpenWindows(int64_t clock_ms) const;

  // Whether a batch with no rows and the same watermark would change nothing, and emit nothing.
  bool CanRest() const;

  // The names of the outputs that a node is or leads to, without those for dead letters. One with
  // no name goes by its verb.
  std::vector<std::string> OutputsFrom(NodeId from) const;

  // How many partitions a ShuffleWriteNode has.
  uint32_t Partitions(NodeId shuffle) const;

  // For each sink's name, a description of what decides the lane of a row. Checkpoints store it.
  std::map<std::string, std::string> OutputLayouts() const;

  // The graph's shape as text, for telling whether two processes built the same.
  std::string Describe() const;

 private:
  Topology(Graph graph, uint32_t lanes) : graph_(std::move(graph)), lanes_(lanes) {}

  absl::Status FindEventTime(Stage& stage) const;
  Stage BuildStage(NodeId root, const std::vector<bool>& live) const;
  std::string Layout(const Stage& stage, bool before_keys) const;

  Graph graph_;
  uint32_t lanes_;
  std::vector<Stage> stages_;
};

}  // namespace weir

#endif  // WEIR_COMMON_TOPOLOGY_H_
