#pragma once

#include <span>
#include <string_view>

#include "runtime/cuda/kernels/elementwise.h"

namespace onnxvet::cuda {

// The activation that an attribute names, in any case. It takes the parameters that it needs from the front of each
// list, and has ONNX's defaults for the rest. An empty name is the identity.
Activation take_activation(std::string_view name, std::span<const float>& alphas, std::span<const float>& betas);

inline Activation named_activation(std::string_view name, std::span<const float> alpha, std::span<const float> beta) {
  return take_activation(name, alpha, beta);
}

}  // namespace onnxvet::cuda
