#pragma once

#include "runtime/cuda/kernels/elementwise.h"

// Sorting and running totals, along the last axis.
namespace onnxvet::cuda {

enum class Direction : uint8_t { Ascending, Descending };

// Stable. NaN is the largest value.
Tensor argsort(const Tensor& x, Direction direction);

struct Accumulation {
  Op op = Op::Add;  // or Op::Mul
  bool exclusive = false;
  bool reverse = false;
};
Tensor accumulate(const Tensor& x, const Accumulation& how);

// The flat positions of the elements that are not zero. Waits for the GPU, to learn how many there are.
Tensor nonzero_positions(const Tensor& x);

}  // namespace onnxvet::cuda
