#include "ir/ops/randomness.h"

#include "ir/ops/operands.h"
#include "ir/ops/traits.h"

namespace onnxvet::ir {

bool is_random(const Node& node) {
  if (!node.is("Dropout")) return has_trait(node, Trait::Generator);
  if (!node.input(Dropout::kTrainingMode)) return false;
  const Tensor* training_mode = node.constant_input(Dropout::kTrainingMode);
  return !training_mode || training_mode->uniform_value() != 0.0;
}

bool is_deterministic(const Node& node) {
  bool deterministic = !is_random(node) && !is_custom(node);
  for (const Subgraph& subgraph : node.subgraphs()) {
    for_each_node(*subgraph.graph, [&](const Node& inner) { deterministic &= !is_random(inner) && !is_custom(inner); });
  }
  return deterministic;
}

}  // namespace onnxvet::ir
