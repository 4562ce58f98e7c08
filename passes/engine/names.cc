#include "passes/engine/names.h"

#include <vector>

namespace onnxvet::passes {
namespace {

// Rewriting what was rewritten would otherwise grow names without end.
constexpr size_t kLongestStem = 96;

template <class Visit>
void for_each_own_value(const ir::Graph& graph, Visit visit) {
  for (ir::Value* value : graph.inputs()) visit(*value);
  for (ir::Value* value : graph.initializers()) {
    if (!value->is_input()) visit(*value);
  }
  for (const ir::Node& node : graph) {
    for (ir::Value* value : node.outputs()) {
      if (value) visit(*value);
    }
  }
}

void reserve_sparse_initializers(const ir::Graph& graph, NamePool& pool) {
  for (const ir::Node& node : graph) {
    for (const ir::Value* value : node.inputs()) {
      if (value && !value->producer() && !value->is_input() && !value->initializer()) pool.reserve(value->name);
    }
  }
}

}  // namespace

bool NamePool::reserve(const std::string& name) {
  uint64_t& suffix = next_suffix_[name];
  if (suffix != 0) return false;
  suffix = 1;
  return true;
}

std::string NamePool::take(const std::string& wanted) {
  if (reserve(wanted)) return wanted;
  while (true) {
    std::string name = wanted + "_" + std::to_string(next_suffix_[wanted]++);
    if (reserve(name)) return name;
  }
}

void Names::adopt(ir::Graph& graph) {
  // Renaming waits until all names are known, so that it takes none that comes later.
  std::vector<std::pair<std::string*, NamePool*>> repeats;
  ir::for_each_graph(graph, [&](const ir::Graph& each) {
    for_each_own_value(each, [&](ir::Value& value) {
      if (value.name.empty()) value.name = "value";
      if (!values.reserve(value.name)) repeats.emplace_back(&value.name, &values);
    });
    reserve_sparse_initializers(each, values);
    for (ir::Node& node : each) {
      if (!node.name.empty() && !nodes.reserve(node.name)) repeats.emplace_back(&node.name, &nodes);
    }
  });
  for (const auto& [name, pool] : repeats) *name = pool->take(*name);
}

void Names::name_draft(ir::Graph& draft, const std::string& stem) {
  const std::string start = stem.size() > kLongestStem ? "value" : stem;
  ir::for_each_graph(draft, [&](const ir::Graph& each) {
    for_each_own_value(each, [&](ir::Value& value) {
      if (value.name.empty()) value.name = start + "_" + (value.producer() ? value.producer()->op : "const");
      value.name = values.take(value.name);
    });
  });
}

void assign_origins(ir::Model& model) {
  NamePool labels;
  ir::for_each_node(*model.graph, [&](ir::Node& node) {
    if (node.origins.empty()) node.origins.push_back(std::make_shared<const std::string>(labels.take(node.label())));
  });
}

}  // namespace onnxvet::passes
