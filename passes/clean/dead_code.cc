#include <algorithm>

#include "ir/ops/traits.h"
#include "passes/clean/rules.h"

namespace onnxvet::passes::clean {
namespace {

bool is_used(const Value* value) { return value && value->is_used(); }

Rewrite remove_dead_node(const Match& match) {
  const Node& node = match.root();
  if (std::any_of(node.outputs().begin(), node.outputs().end(), is_used)) return decline("it is used");
  if (ir::is_custom(node) && !match.context().model().function_called_by(node)) {
    return decline("a custom operator may have side effects");
  }
  return match.patch().remove(node);
}

Rewrite remove_unused_initializers(const ir::Graph& graph, Context& context) {
  Patch patch(context, graph);
  for (const Value* value : graph.initializers()) {
    if (!value->is_used() && !value->is_input()) patch.remove(value);
  }
  if (patch.dropped_initializers().empty()) return decline("every initializer is used");
  return patch;
}

Rewrite drop_side_outputs(const Match& match) {
  const Node& node = match.root();
  const auto others = node.outputs().subspan(1);
  if (others.empty() || std::any_of(others.begin(), others.end(), is_used)) return decline("no output is spare");
  Patch patch = match.patch();
  return patch.replace(node.output(),
                       patch.add(node.op, Inputs(node.inputs().begin(), node.inputs().end()), node.attributes));
}

}  // namespace

void add_dead_code_rules(Rules& rules) {
  rules.push_back({.name = "clean/dead-node",
                   .summary = "Removes a node whose outputs nothing reads",
                   .patterns = {"*(...)"},
                   .rewrite = remove_dead_node});
  rules.push_back({.name = "clean/unused-initializers",
                   .summary = "Removes the initializers that nothing reads",
                   .rewrite_graph = remove_unused_initializers});
  rules.push_back({.name = "clean/unused-outputs",
                   .summary = "Drops a MaxPool's unused indices and a LayerNormalization's unused statistics",
                   .patterns = {"MaxPool|LayerNormalization(...)"},
                   .rewrite = drop_side_outputs});
}

}  // namespace onnxvet::passes::clean
