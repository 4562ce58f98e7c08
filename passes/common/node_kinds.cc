#include "passes/common/node_kinds.h"

#include <algorithm>

#include "ir/randomness.h"

namespace onnxvet::passes {
namespace {

using ir::Node;

bool is_either_domain(const Node* node, std::string_view op) {
  return node && node->op == op && (node->domain.empty() || node->domain == ir::kMicrosoftDomain);
}

bool reads_dequantized(const Node& node) {
  return std::any_of(node.inputs().begin(), node.inputs().end(), [](const ir::Value* input) {
    return input && is_either_domain(input->producer(), "DequantizeLinear");
  });
}

bool feeds_quantization(const Node& node) {
  // In a group, every reader quantizes, so the first one tells.
  return std::any_of(node.outputs().begin(), node.outputs().end(), [](const ir::Value* output) {
    return output && !output->uses().empty() && is_either_domain(output->uses()[0].node, "QuantizeLinear");
  });
}

bool is_clamp(const Node* node) { return node && is_any(*node, {"Relu", "Clip"}); }

}  // namespace

bool is_any(const Node& node, std::initializer_list<std::string_view> ops) {
  return node.domain.empty() && std::find(ops.begin(), ops.end(), node.op) != ops.end();
}

bool is_custom(const Node& node) { return !node.domain.empty() && node.domain != "ai.onnx.ml"; }

bool is_deterministic(const Node& node) {
  bool deterministic = !ir::is_random(node) && !is_custom(node);
  for (const ir::Subgraph& subgraph : node.subgraphs()) {
    ir::for_each_node(*subgraph.graph,
                      [&](const Node& inner) { deterministic &= !ir::is_random(inner) && !is_custom(inner); });
  }
  return deterministic;
}

bool is_quantization(const Node& node) {
  return is_either_domain(&node, "QuantizeLinear") || is_either_domain(&node, "DequantizeLinear");
}

bool is_wrapped_by_quantization(const Node& node) {
  if (feeds_quantization(node)) {
    const Node* source = is_clamp(&node) && node.input(0) ? node.input(0)->producer() : nullptr;
    return reads_dequantized(node) || (source && reads_dequantized(*source));
  }
  const Node* reader = node.output() ? node.output()->sole_user() : nullptr;
  return is_clamp(reader) && feeds_quantization(*reader) && reads_dequantized(node);
}

}  // namespace onnxvet::passes
