#include "ir/ops/quantization.h"

#include <algorithm>

#include "ir/ops/traits.h"

namespace onnxvet::ir {
namespace {

bool is_either_domain(const Node* node, std::string_view op) {
  return node && node->op == op && is_quantization(*node);
}

bool reads_dequantized(const Node& node) {
  return std::any_of(node.inputs().begin(), node.inputs().end(), [](const Value* input) {
    return input && is_either_domain(input->producer(), "DequantizeLinear");
  });
}

bool feeds_quantization(const Node& node) {
  // In a group, every reader quantizes, so the first one tells.
  return std::any_of(node.outputs().begin(), node.outputs().end(), [](const Value* output) {
    return output && !output->uses().empty() && is_either_domain(output->uses()[0].node, "QuantizeLinear");
  });
}

bool is_clamp(const Node* node) { return node && is_any(*node, "Relu|Clip"); }

}  // namespace

bool is_quantization(const Node& node) { return has_trait(node, Trait::Quantization); }

bool is_wrapped_by_quantization(const Node& node) {
  if (feeds_quantization(node)) {
    const Node* source = is_clamp(&node) && node.input(0) ? node.input(0)->producer() : nullptr;
    return reads_dequantized(node) || (source && reads_dequantized(*source));
  }
  const Node* reader = node.output() ? node.output()->sole_user() : nullptr;
  return is_clamp(reader) && feeds_quantization(*reader) && reads_dequantized(node);
}

}  // namespace onnxvet::ir
