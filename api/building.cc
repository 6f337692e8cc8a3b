#include "weir/internal/building.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "common/format.h"

namespace weir::internal {
namespace {

// Each row is added to every window that covers it.
constexpr int64_t kMaxOverlap = 10'000;

template <typename... Arg>
[[noreturn]] void Refuse(fmt::format_string<Arg...> format, Arg&&... args) {
  throw std::invalid_argument(fmt::format(format, std::forward<Arg>(args)...));
}

absl::Duration SlideOf(const Graph& graph, NodeId node) {
  return absl::Milliseconds(std::max(graph.nodes[node].slide_ms, graph.batch_interval_ms));
}

WindowShape Shape(absl::Duration length, absl::Duration slide) {
  return {WholeMilliseconds("a window's length", length),
          WholeMilliseconds("a window's slide", slide)};
}

}  // namespace

std::string WindowShape::Describe() const {
  return fmt::format("{} ms every {} ms", length, slide);
}

int64_t WholeMilliseconds(const char* what, absl::Duration duration, int64_t least) {
  const int64_t ms = absl::ToInt64Milliseconds(duration);
  if (ms < least || duration > absl::Hours(24 * 36525) || absl::Milliseconds(ms) != duration) {
    Refuse("{} is {}; give whole milliseconds, from {} ms to a century", what, duration, least);
  }
  return ms;
}

WindowShape ShapeOf(const Graph& graph, NodeId parent, BatchWindow window) {
  const WindowShape shape = Shape(window.length, window.slide);
  const absl::Duration step = SlideOf(graph, parent);
  if (absl::Milliseconds(shape.pane()) % step != absl::ZeroDuration()) {
    Refuse(
        "a window of {} that slides by {} cannot be made of batches {} apart; make both multiples "
        "of {}",
        window.length, window.slide, step,
        graph.nodes[parent].slide_ms == 0 ? "--batch_interval" : "the slide before it");
  }
  return shape;
}

WindowShape ShapeOf(Sliding windows) {
  const WindowShape shape = Shape(windows.length, windows.slide);
  if (shape.length > kMaxOverlap * shape.slide) {
    Refuse("a window of {} that slides by {} puts each row in over {} windows; slide it further",
           windows.length, windows.slide, kMaxOverlap);
  }
  return shape;
}

void AddParent(Graph& graph, NodeId child, NodeId parent) {
  if (SlideOf(graph, child) != SlideOf(graph, parent)) {
    Refuse(
        "one stream has rows every {} and the other every {}; to unite or join them, give both the "
        "same slide",
        SlideOf(graph, child), SlideOf(graph, parent));
  }
  Node& node = graph.nodes[child];
  node.parents.push_back(parent);
  node.slide_ms = std::min(node.slide_ms, graph.nodes[parent].slide_ms);
  node.timed &= graph.nodes[parent].timed;
}

void RequireEventTime(const char* verb, const Node& parent) {
  if (parent.timed) return;
  Refuse(
      "{} needs rows with event times; call WithEventTime before it, with no MapPartitions or "
      "other shuffle between",
      verb);
}

}  // namespace weir::internal
