#pragma once

#include <string>
#include <vector>

#include "runtime/cuda/device/tensor.h"

namespace onnxvet::cuda {

// Contracts the operands from left to right, each pair by one batched matrix product.
Tensor einsum(std::string equation, const std::vector<Tensor>& operands, bool tf32);

// The shape of an operand before and after summing the axes that only it has. Both have an axis for every label of the
// equation: those of the ellipsis, then the others in the order of their first appearance.
struct LoneSum {
  Dims before, after;
};
std::vector<LoneSum> lone_sums(std::string equation, const std::vector<Tensor>& operands);

}  // namespace onnxvet::cuda
