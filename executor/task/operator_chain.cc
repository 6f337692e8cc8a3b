#include "executor/task/operator_chain.h"

#include <algorithm>
#include "common/status.h"

namespace weir::executor {

OperatorChain::OperatorChain(const Task& task, internal::TaskServices& services,
                             const TaskHealth& health)
    : topology_(task.session().topology), root_(task.stage().nodes.front()), health_(health) {
  const std::vector<NodeId>& nodes = task.stage().nodes;
  for (auto id = nodes.rbegin(); id != nodes.rend(); ++id) {
    const Node& node = topology_.node(*id);
    // A replay brings a two-phase output's lanes up to date, as it does any state's.
    const bool is_off = task.spec.outputs_off() && node.is_output() && !node.is<StateNode>();
    if (node.is<InputNode>() || is_off) continue;
    operators_[*id] = node.make({services,
                                 *id,
                                 ChildrenOf(*id, 0),
                                 {ChildrenOf(*id, 1), ChildrenOf(*id, 2)},
                                 node.slide_ms,
                                 node.lag});
  }
}

// A stream that is united with itself is its child's parent twice.
std::vector<internal::Operator*> OperatorChain::ChildrenOf(NodeId parent, size_t port) const {
  std::vector<internal::Operator*> children;
  for (const auto& [id, op] : operators_) {
    const Node& child = topology_.node(id);
    const auto times = child.port == port ? std::ranges::count(child.parents, parent) : 0;
    children.insert(children.end(), static_cast<size_t>(times), op.get());
  }
  return children;
}

absl::Status OperatorChain::EndPartition(const PartitionContext& partition) {
  for (const auto& [node, op] : operators_) {
    op->EndPartition(partition);
    WEIR_RETURN_IF_ERROR(health_.Check());
  }
  return absl::OkStatus();
}

absl::Status OperatorChain::Finish() {
  for (const auto& [node, op] : operators_) op->Finish();
  return health_.Check();
}

}  // namespace weir::executor
