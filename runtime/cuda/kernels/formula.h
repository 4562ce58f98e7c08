#pragma once

#include <vector>

#include "runtime/cuda/kernels/elementwise.h"

namespace onnxvet::cuda {

// A value that starts as `first`, and goes through each link in turn.
struct Formula final : Deferred {
  static constexpr size_t kMaxLinks = 8;

  struct Link {
    Activation function;
    Tensor operand;        // absent for a function of one value, or where `function.alpha` is the operand
    bool swapped = false;  // the operand comes first
  };

  void compute(const Tensor& into) const override;

  DType arithmetic = DType::Float32;
  Tensor first;
  std::vector<Link> links;
};

}  // namespace onnxvet::cuda
