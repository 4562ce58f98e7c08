#include "validate/prepare/unfolded_branch.h"

#include <algorithm>

#include "ir/copy.h"

namespace onnxvet::validate {

const ir::Graph& outside_loops(const ir::Graph& graph) {
  const ir::Graph* innermost = &graph;
  for (const ir::Node* holder = graph.parent(); holder; holder = holder->graph().parent()) {
    if (!holder->is("If")) innermost = &holder->graph();
  }
  return *innermost;
}

ir::Model unfolded_to(const ir::Graph& branch, const ir::Model& model) {
  std::vector<const ir::Node*> nodes;
  for (const ir::Node* node = branch.last(); node; node = node->previous()) nodes.push_back(node);
  for (const ir::Node* holder = branch.parent(); holder; holder = holder->graph().parent()) {
    for (const ir::Node* node = holder->previous(); node; node = node->previous()) nodes.push_back(node);
  }
  std::ranges::reverse(nodes);
  return ir::extract(model, nodes, {});
}

}  // namespace onnxvet::validate
