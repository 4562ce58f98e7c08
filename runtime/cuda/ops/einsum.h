#pragma once

#include <string>
#include <vector>

#include "runtime/cuda/device/tensor.h"

namespace onnxvet::cuda {

// Contracts the operands from left to right, each pair by one batched matrix product.
Tensor einsum(std::string equation, const std::vector<Tensor>& operands, bool tf32);

}  // namespace onnxvet::cuda
