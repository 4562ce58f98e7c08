#include "passes/common/fresh_names.h"

namespace onnxvet::passes {

FreshNames::FreshNames(const ir::Model& model) {
  const auto note = [&](std::span<ir::Value* const> values) {
    for (const ir::Value* value : values) {
      if (value) taken_.insert(value->name);
    }
  };
  const auto note_graph = [&](const ir::Graph& graph) {
    note(graph.inputs());
    note(graph.initializers());
    for (const ir::Node& node : graph) note(node.outputs());
  };
  ir::for_each_graph(*model.graph, note_graph);
  for (const ir::Function& function : model.functions) ir::for_each_graph(*function.body, note_graph);
}

std::string FreshNames::take(const std::string& stem) {
  std::string name = stem;
  while (!taken_.insert(name).second) name = stem + "_" + std::to_string(++last_number_[stem]);
  return name;
}

}  // namespace onnxvet::passes
