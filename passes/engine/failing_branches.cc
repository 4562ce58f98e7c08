#include "passes/engine/failing_branches.h"

#include <algorithm>

namespace onnxvet::passes {

FailingBranches::FailingBranches(const std::vector<ir::Contradiction>& contradictions) {
  for (const ir::Contradiction& contradiction : contradictions) {
    if (contradiction.node->graph().parent()) graphs_.insert(&contradiction.node->graph());
  }
}

bool FailingBranches::contains(const ir::Graph& graph) const {
  if (graphs_.empty() || !graph.parent()) return false;
  return graphs_.contains(&graph) || contains(graph.parent()->graph());
}

void FailingBranches::follow_patch(const ir::Node& root, const std::vector<ir::Node*>& added) {
  const auto lies_in_root = [&](const ir::Graph* graph) { return root.graph().holder_of(graph->parent()) == &root; };
  if (root.subgraphs().empty() || std::none_of(graphs_.begin(), graphs_.end(), lies_in_root)) return;
  for (const ir::Node* node : added) {
    for (const ir::Subgraph& body : node->subgraphs()) graphs_.insert(body.graph.get());
  }
}

void FailingBranches::withhold_shapes(const ir::Graph& main) const {
  if (graphs_.empty()) return;
  ir::for_each_node(main, [&](const ir::Node& node) {
    if (!contains(node.graph())) return;
    for (ir::Value* value : node.outputs()) {
      if (value && value->declared && !value->is_output()) value->declared->shape.reset();
    }
  });
}

}  // namespace onnxvet::passes
