#include "ir/ops/randomness.h"

#include <algorithm>
#include <array>

#include "ir/ops/traits.h"

namespace onnxvet::ir {

bool is_generator(const Node& node) {
  constexpr std::array<std::string_view, 6> kOps{"RandomNormal",      "RandomNormalLike", "RandomUniform",
                                                 "RandomUniformLike", "Bernoulli",        "Multinomial"};
  return node.domain.empty() && std::ranges::find(kOps, node.op) != kOps.end();
}

bool is_random(const Node& node) {
  if (!node.is("Dropout")) return is_generator(node);
  if (!node.input(2)) return false;
  const Tensor* training_mode = node.constant_input(2);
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
