#include "commands/reduce/search.h"

#include <algorithm>
#include <unordered_set>

namespace onnxvet::commands {
namespace {

using NodeSet = std::unordered_set<const ir::Node*>;

bool is_constant(const ir::Node& node) { return node.output() && node.output()->constant(); }

// The nodes of `graph` in order: those that are chosen, or all.
Nodes in_order(const ir::Graph& graph, const NodeSet* chosen) {
  Nodes nodes;
  for (const ir::Node& node : graph) {
    if (!is_constant(node) && (!chosen || chosen->contains(&node))) nodes.push_back(&node);
  }
  return nodes;
}

// Adds the nearest producers and readers until there are `wanted` nodes, or no more to reach.
void grow(const ir::Graph& graph, NodeSet& chosen, size_t wanted) {
  Nodes queue = in_order(graph, &chosen);
  const auto reach = [&](const ir::Node* node) {
    if (node && &node->graph() == &graph && !is_constant(*node) && chosen.insert(node).second) queue.push_back(node);
  };
  for (size_t next = 0; next < queue.size() && chosen.size() < wanted; ++next) {
    const ir::Node& node = *queue[next];
    for (const ir::Value* input : node.inputs()) reach(input ? input->producer() : nullptr);
    for (const ir::Value* captured : node.captures()) reach(captured->producer());
    for (const ir::Value* output : node.outputs()) {
      for (size_t i = 0; output && i < output->uses().size(); ++i) reach(graph.holder_of(output->uses()[i].node));
    }
  }
}

std::optional<Nodes> search_around(const ir::Node& suspect, const StillFails& still_fails) {
  constexpr size_t kGrowth = 4;
  NodeSet chosen{&suspect};
  for (size_t tried = 0; chosen.size() > tried; grow(suspect.graph(), chosen, tried * kGrowth)) {
    Nodes nodes = in_order(suspect.graph(), &chosen);
    if (!nodes.empty() && still_fails(nodes)) return nodes;
    tried = chosen.size();
  }
  return std::nullopt;
}

// Leaves out runs of nodes, long ones first.
Nodes shrink(Nodes nodes, const StillFails& still_fails) {
  size_t length = nodes.size() / 2;
  while (length > 0) {
    const size_t before = nodes.size();
    for (size_t start = 0; start < nodes.size() && length < nodes.size();) {
      Nodes fewer = nodes;
      const auto first = fewer.begin() + static_cast<ptrdiff_t>(start);
      fewer.erase(first, first + static_cast<ptrdiff_t>(std::min(length, nodes.size() - start)));
      if (still_fails(fewer)) {
        nodes = std::move(fewer);
      } else {
        start += length;
      }
    }
    if (length > 1 || nodes.size() == before) length /= 2;
  }
  return nodes;
}

}  // namespace

std::optional<Nodes> find_failing_nodes(const ir::Graph& main, const ir::Node* suspect, const StillFails& still_fails) {
  for (; suspect; suspect = suspect->graph().parent()) {
    if (auto nodes = search_around(*suspect, still_fails)) return shrink(*std::move(nodes), still_fails);
  }
  Nodes all = in_order(main, nullptr);
  if (all.empty() || !still_fails(all)) return std::nullopt;
  return shrink(std::move(all), still_fails);
}

}  // namespace onnxvet::commands
