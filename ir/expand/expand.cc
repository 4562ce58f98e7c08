#include "ir/expand/expand.h"

#include <algorithm>
#include <set>

#include "ir/expand/builder.h"
#include "ir/infer/inference.h"
#include "support/text.h"

namespace onnxvet::ir {
namespace {

constexpr int64_t kOldestOpset = 11;

expand::Expansion expansion_of(const Node& node) {
  static constexpr std::pair<std::string_view, expand::Expansion> kExpansions[] = {
      {"BiasSplitGelu", expand::bias_split_gelu},
      {"GroupNorm", expand::group_norm},
      {"GroupQueryAttention", expand::group_query_attention},
      {"NhwcConv", expand::channels_last_conv},
      {"SkipGroupNorm", expand::group_norm},
      {"SwiGLU", expand::gated_swish},
  };
  for (const auto& [op, expansion] : kExpansions) {
    if (node.is(kMicrosoftDomain, op)) return expansion;
  }
  return nullptr;
}

bool is_gpu_only(const Node& node) { return expansion_of(node) && node.op != "GroupQueryAttention"; }

void replace(Node& node, const std::vector<Value*>& replacements) {
  Graph& graph = node.graph();
  for (Value* old : node.outputs()) {
    if (!old) continue;
    Value* replacement = replacements.at(old->index());
    replacement->name = old->name;
    replacement->declared = old->declared;
    replacement->facts = old->facts;
    Graph::redirect_uses(old, replacement);
    graph.redirect_outputs(old, replacement);
  }
  graph.erase(node);
}

void name_new_values(Graph& main) {
  std::vector<Value*> values;
  for_each_graph(main, [&](const Graph& graph) {
    values.insert(values.end(), graph.inputs().begin(), graph.inputs().end());
    for (Value* initializer : graph.initializers()) values.push_back(initializer);
    for (const Node& node : graph) values.insert(values.end(), node.outputs().begin(), node.outputs().end());
  });
  std::erase(values, nullptr);
  std::set<std::string> taken;
  for (const Value* value : values) taken.insert(value->name);
  size_t serial = 0;
  for (Value* value : values) {
    if (!value->name.empty()) continue;
    while (taken.contains(value->name)) value->name = text("expanded_{}", serial++);
  }
}

}  // namespace

std::vector<std::string> gpu_only_operators(const Model& model) {
  std::set<std::string> found;
  for_each_node(*model.graph, [&](const Node& node) {
    if (is_gpu_only(node)) found.insert(node.op);
  });
  return {found.begin(), found.end()};
}

void expand_for_cpu(Model& model) {
  if (gpu_only_operators(model).empty()) return;
  settle_old_initializers(model);
  Inference(model).infer_model();
  for_each_node(*model.graph, [&](Node& node) {
    if (!is_gpu_only(node)) return;
    const std::vector<Value*> outputs = expand_node(node, model.opset(), node.graph(), &node);
    if (!outputs.empty()) replace(node, outputs);
  });
  name_new_values(*model.graph);
}

std::vector<Value*> expand_node(const Node& node, int64_t opset, Graph& graph, Node* before) {
  const expand::Expansion expansion = expansion_of(node);
  if (!expansion || opset < kOldestOpset || !node.input(0) || !is_float(node.input(0)->dtype())) return {};
  expand::Builder builder(graph, before, opset);
  return expansion(builder, node);
}

}  // namespace onnxvet::ir
