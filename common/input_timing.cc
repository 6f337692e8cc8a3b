#include "common/input_timing.h"

#include <algorithm>

namespace weir {

InputTiming InputTiming::Of(const internal::Graph& graph, internal::NodeId input,
                            const std::vector<bool>& live) {
  InputTiming timing;
  const bool table = graph.nodes[input].as<internal::InputNode>().table;
  std::vector<bool> reached(live.size());
  std::vector<int64_t> in_windows_ms(live.size());  // On the way to each node.
  reached[input] = true;
  for (internal::NodeId id = input + 1; id < live.size(); ++id) {
    const internal::Node& node = graph.nodes[id];
    if (!live[id] || std::ranges::none_of(node.parents, [&](auto up) { return reached[up]; }))
      continue;
    reached[id] = true;
    if (table && node.is<internal::StateNode>()) {
      timing.keepers.push_back(node.name);
      reached[id] = false;
    }
    for (const internal::NodeId up : node.parents)
      in_windows_ms[id] = std::max(in_windows_ms[id], in_windows_ms[up]);
    if (table || !node.time_use) continue;
    timing.joined |= node.time_use->joins_streams;
    if (const std::optional<int64_t> held = node.time_use->holds_rows_ms) {
      timing.held_ms = std::max(timing.held_ms.value_or(0), *held + in_windows_ms[id]);
    } else {
      in_windows_ms[id] += node.time_use->length_ms - 1;
    }
    if (node.lag.late_rows) timing.takers.push_back(*node.time_use);
  }
  return timing;
}

// A row must be on time for all its takers, so that it is either in every result or counted as
// late.
int64_t InputTiming::EarliestOnTime(int64_t watermark) const {
  if (takers.empty() || watermark == internal::kNoTime) return watermark;
  int64_t earliest = internal::kNoTime;
  for (const internal::TimeUse& use : takers) {
    const int64_t last_closed = internal::RoundDown(watermark - use.length_ms, use.slide_ms);
    earliest = std::max(earliest, last_closed + use.slide_ms);
  }
  return std::min(earliest, watermark);
}

}  // namespace weir
