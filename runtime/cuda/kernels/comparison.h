#pragma once

#include "runtime/cuda/device/tensor.h"

namespace onnxvet::cuda {

// The largest runtime::element_error between two tensors of one type and size. Unequal integers are a mismatch.
// Waits for the GPU.
double largest_error(const Tensor& expected, const Tensor& actual, double magnitude);

}  // namespace onnxvet::cuda
