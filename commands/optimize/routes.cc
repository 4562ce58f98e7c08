#include "commands/optimize/routes.h"

#include <algorithm>
#include <array>
#include <ranges>

#include "ir/copy.h"
#include "passes/engine/names.h"
#include "validate/prepare/inserter.h"

namespace onnxvet::commands {
namespace {

// The innermost graph, of `graph` and those around it, that lies in nothing but Ifs.
const ir::Graph& outside_loops(const ir::Graph& graph) {
  const ir::Graph* innermost = &graph;
  for (const ir::Node* holder = graph.parent(); holder; holder = holder->graph().parent()) {
    if (!holder->is("If")) innermost = &holder->graph();
  }
  return *innermost;
}

bool can_unfold(const ir::Graph& branch, const validate::Route& route, const ir::Model& model) {
  return route.subgraphs.contains(&branch) && &outside_loops(branch) == &branch && model.graph->contains(branch);
}

void put_in_place_of_its_if(ir::Graph& branch) {
  ir::Node& choice = *branch.parent();
  ir::Graph& graph = choice.graph();
  const std::vector<ir::Value*> results = branch.outputs();
  graph.splice(branch, &choice);
  for (ir::Value* output : choice.outputs()) {
    if (!output) continue;
    ir::Value* same =
        graph.add_node("Identity", std::array{results.at(output->index())}, &choice).add_output(output->name);
    ir::Graph::redirect_uses(output, same);
    graph.redirect_outputs(output, same);
  }
  graph.erase(choice);
}

}  // namespace

std::unordered_map<std::string, const validate::Route*> routes_by_label(const ir::Model& original,
                                                                        std::span<const validate::Route> routes) {
  std::unordered_map<std::string, const validate::Route*> by_label;
  if (routes.empty()) return by_label;
  ir::Model labelled = ir::copy_model(original);
  passes::assign_origins(labelled);
  const std::vector<ir::Node*> nodes = validate::all_nodes(original);
  const std::vector<ir::Node*> copies = validate::all_nodes(labelled);
  for (size_t i = 0; i < nodes.size(); ++i) {
    const ir::Graph& branch = outside_loops(nodes[i]->graph());
    const auto first =
        std::ranges::find_if(routes, [&](const validate::Route& route) { return can_unfold(branch, route, original); });
    if (first != routes.end()) by_label[copies[i]->label()] = &*first;
  }
  return by_label;
}

ir::Model unfolded_along(const validate::Route& route, const ir::Model& original) {
  ir::Model unfolded = ir::copy_model(original);
  passes::Names().adopt(*unfolded.graph);
  const std::vector<ir::Node*> nodes = validate::all_nodes(original);
  const std::vector<ir::Node*> copies = validate::all_nodes(unfolded);
  std::vector<ir::Graph*> branches;
  for (size_t i = 0; i < nodes.size(); ++i) {
    for (const ir::Subgraph& body : nodes[i]->subgraphs()) {
      if (can_unfold(*body.graph, route, original)) branches.push_back(copies[i]->subgraph(body.attribute));
    }
  }
  for (ir::Graph* branch : std::views::reverse(branches)) put_in_place_of_its_if(*branch);
  return unfolded;
}

}  // namespace onnxvet::commands
