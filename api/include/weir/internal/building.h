// The parts of building a graph that do not depend on row types. All throw std::invalid_argument.

#ifndef WEIR_INTERNAL_BUILDING_H_
#define WEIR_INTERNAL_BUILDING_H_

#include <cstdint>
#include <numeric>
#include <string>

#include "absl/time/time.h"
#include "weir/event_time.h"
#include "weir/internal/graph.h"
#include "weir/state_options.h"

namespace weir::internal {

// In milliseconds.
struct WindowShape {
  int64_t length = 0;
  int64_t slide = 0;

  // The longest span that no window's edge falls within.
  int64_t pane() const { return std::gcd(length, slide); }
  std::string Describe() const;
};

// From `least` up to a century. `what` names the duration in the error.
int64_t WholeMilliseconds(const char* what, absl::Duration duration, int64_t least = 1);

WindowShape ShapeOf(const Graph& graph, NodeId parent, BatchWindow window);
WindowShape ShapeOf(Sliding windows);
inline WindowShape ShapeOf(Tumbling windows) {
  return ShapeOf(Sliding{windows.length, windows.length});
}

void AddParent(Graph& graph, NodeId child, NodeId parent);
void RequireEventTime(const char* verb, const Node& parent);

}  // namespace weir::internal

#endif  // WEIR_INTERNAL_BUILDING_H_
