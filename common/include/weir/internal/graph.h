// A job's graph: what the API builds and the engine runs. weir/internal/building.h adds the nodes.

#ifndef WEIR_INTERNAL_GRAPH_H_
#define WEIR_INTERNAL_GRAPH_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <typeindex>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "weir/batch.h"
#include "weir/event_time.h"
#include "weir/internal/operator.h"
#include "weir/kafka_options.h"
#include "weir/receiver.h"
#include "weir/sink.h"
#include "weir/two_phase_sink.h"

namespace weir::internal {

// The type of the rows on an edge of the graph.
struct RowType {
  template <typename T>
  static RowType Of() {
    return {typeid(T)};
  }

  std::type_index cpp = typeid(void);  // void where no rows pass.
  // Tells apart rows that share a C++ type and get their columns at run time.
  std::string schema{};

  friend bool operator==(const RowType&, const RowType&) = default;
};

// Starts a stage, and emits Records. It has no operator.
struct InputNode {
  KafkaOptions kafka{};
  std::shared_ptr<const Receiver> receiver{};  // The job's own. If null, it reads Kafka.
  int receivers = 0;                           // Zero in direct mode.
  bool table = false;                          // Its records are a table's changes.
};

// Rows in, rows out.
struct TransformNode {
  std::optional<EventTimeOptions> event_time{};  // If it gives rows their times.
};

// Ends a path through a stage. It emits buckets of encoded rows, each as a std::string_view.
struct ShuffleWriteNode {
  int partitions = 0;  // Zero means one for each lane.
  bool read_when_empty = false;
  bool gathers = false;  // Whole partitions go to each of its own, and not rows in turn.
};

// Starts a stage, and takes the buckets that its parent wrote.
struct ShuffleReadNode {};

// Reads a shuffle as that does, and keeps state under the node's name.
struct StateNode {
  // Begins the parts that hold a field's name, as "name of value.2" does. Those may change freely.
  static constexpr std::string_view kNameOf = "name of ";
  // Begins the parts that stand for something made from every row since the state began, such as a
  // total. A state that exists can lose such a part, but cannot gain one.
  static constexpr std::string_view kFromStart = "from the start, ";
  // The "operator" part of a two-phase output. Checkpoints hold these words.
  static constexpr std::string_view kStagedRows = "the rows that an output has yet to commit";

  std::map<std::string, std::string> type;  // For each part of the state.
  // Whether to warn that a new field is null in what the state already has.
  bool warns_of_new_fields = false;
  // If set, it is a two-phase output. Its lanes have writers, and no cells.
  std::shared_ptr<const Committer> committer{};
};

// An at-least-once output.
struct EffectNode {};

// An output through lanes.
struct SinkNode {
  std::function<absl::StatusOr<std::string>(const OutputInfo&)> describe{};
  std::function<absl::StatusOr<std::unique_ptr<LaneWriter>>(const Lane&)> open{};
  std::optional<KafkaTarget> target{};
  bool takes_dead_letters = false;
};

using NodeKind = std::variant<TransformNode, InputNode, ShuffleWriteNode, ShuffleReadNode,
                              StateNode, EffectNode, SinkNode>;

// How a stateful operator goes by the watermark.
struct TimeUse {
  // It can take a row for as long as one of its windows is open. These are their length, and the
  // step at which they start. With 1 for both, it takes no row from before the watermark.
  int64_t length_ms = 1;
  int64_t slide_ms = 1;
  // How much further behind the watermark its results can be than its rows were.
  int64_t delays_ms = 0;
  // If it holds the rows themselves, for how long after the watermark has passed them.
  std::optional<int64_t> holds_rows_ms{};
  bool joins_streams = false;
};

struct Node {
  NodeKind kind{};
  std::string verb{};  // "Map", for messages.
  std::string name{};  // The stable name of an input, an output or a state.
  std::string sql{};   // What it does, if it comes from SQL. Only people read it.
  std::vector<NodeId> parents{};
  size_t port = 0;  // Which of its parents' outputs it takes.
  // It has rows only in batches that pass a multiple of this, or with zero in any.
  int64_t slide_ms = 0;
  // Whether EventClock::row_time is set as it emits.
  bool timed = false;
  std::optional<TimeUse> time_use{};
  Lag lag{};  // Set as the node is added.
  // For a state: in words, those of its settings that a deploy may change after a clean stop.
  std::string limits{};
  // It has a fixed cost, which it pays once for all of a task's small partitions.
  bool gathers_partitions = false;
  // Its operator may look at Batch::ranges, which otherwise may be left empty. A sink always may.
  bool sees_ranges = false;
  // For a state: a batch with no rows and the same watermark does nothing to it.
  bool rests = false;

  RowType takes{};
  RowType emits{};                      // On port 0.
  std::vector<RowType> side_outputs{};  // On ports 1 and 2.
  std::function<std::unique_ptr<Operator>(const Wiring&)> make{};

  template <typename Kind>
  bool is() const {
    return std::holds_alternative<Kind>(kind);
  }
  // It must be of that kind.
  template <typename Kind>
  const Kind& as() const {
    return std::get<Kind>(kind);
  }

  const Committer* committer() const {
    return is<StateNode>() ? as<StateNode>().committer.get() : nullptr;
  }
  bool is_output() const { return is<EffectNode>() || is<SinkNode>() || committer() != nullptr; }
  bool takes_dead_letters() const { return is<SinkNode>() && as<SinkNode>().takes_dead_letters; }
  bool reads_kafka() const { return is<InputNode>() && as<InputNode>().receiver == nullptr; }
  bool reads_shuffle() const { return is<ShuffleReadNode>() || is<StateNode>(); }
  bool starts_stage() const { return is<InputNode>() || reads_shuffle(); }
};

struct Graph {
  int64_t batch_interval_ms = 1;
  std::vector<std::string> default_topics;  // --topics.
  // If set, each input's port 1 leads to a copy of this, which takes the letters of bad records.
  std::optional<Node> dead_letters;
  std::vector<Node> nodes;
  std::vector<std::string> counters;
  std::vector<std::string> warnings;  // For the driver to log at start.
  std::vector<std::function<void(const BatchReport&)>> listeners;
};

inline absl::Duration IdleLimit(const EventTimeOptions& options) {
  return options.sets_idle_after() ? options.idle_after : absl::Seconds(10);
}

// How far a row may be dated after its batch's time and still count towards the watermark. A
// batch's time is its tick, which its newest records may follow by up to an interval.
inline absl::Duration AheadLimit(const Graph& graph, const EventTimeOptions& options) {
  return options.sets_max_ahead() ? options.max_ahead
                                  : absl::Minutes(1) + absl::Milliseconds(graph.batch_interval_ms);
}

}  // namespace weir::internal

#endif  // WEIR_INTERNAL_GRAPH_H_
