#include "ir/randomness.h"

#include <algorithm>
#include <array>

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

}  // namespace onnxvet::ir
