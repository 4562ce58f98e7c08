#pragma once

#include "runtime/cuda/kernels/elementwise.h"

// Kernels in which a team of threads sums up a row.
namespace onnxvet::cuda {

// `op` is Add, Mul, Max or Min. Reduced axes stay, with size 1. Half-precision types give float.
Tensor reduce(Op op, const Tensor& x, const Dims& axes);
Tensor mean(const Tensor& x, const Dims& axes);
// The index of the Max or Min along `axis`, which stays with size 1.
Tensor arg_extreme(Op op, const Tensor& x, int64_t axis, bool last_of_equals);

enum class SoftmaxForm : uint8_t {
  Plain,
  Logarithm,
};
Tensor softmax(const Tensor& x, int64_t axis, SoftmaxForm form = SoftmaxForm::Plain);

struct Normalization {
  int64_t axis = -1;  // the first of the axes that are normalized together
  float epsilon = 0;
  bool centered = true;  // false for RMS normalization
  Tensor scale;          // both broadcast to the input, and may be absent
  Tensor bias;
};
struct Normalized {
  Tensor values;
  Tensor mean;
  Tensor inverse_deviation;
};
Normalized normalize(const Tensor& x, const Normalization& how);

}  // namespace onnxvet::cuda
