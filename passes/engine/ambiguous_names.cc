#include "passes/engine/ambiguous_names.h"

#include <set>

namespace onnxvet::passes {

std::optional<Declined> find_ambiguous_name(const ir::Graph& graph) {
  std::optional<Declined> found;
  ir::for_each_node(graph, [&](const Node& node) {
    if (found || node.subgraphs().size() < 2) return;
    std::set<std::string_view> outer;
    for (const Value* value : node.captures()) outer.insert(value->name);
    for (const ir::Subgraph& branch : node.subgraphs()) {
      for (const Value* own : branch.graph->initializers()) {
        if (!outer.contains(own->name)) continue;
        found = Declined{
            .rule = "*",
            .key = "*@" + node.label(),
            .origins = node.origins,
            .reason = text("'{}' names both an initializer of one branch and an outer value that the other reads, "
                           "and runtimes differ on which it means: rename one",
                           own->name)};
      }
    }
  });
  return found;
}

}  // namespace onnxvet::passes
