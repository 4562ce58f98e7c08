#pragma once

#include "runtime/cuda/device/tensor.h"

namespace onnxvet::cuda {

struct Product {
  bool transpose_a = false;
  bool transpose_b = false;
  float alpha = 1;
  bool tf32 = false;
};

// As numpy.matmul: leading axes broadcast, and an operand may be a vector.
Tensor matmul(const Tensor& a, const Tensor& b, const Product& how);

// `batch` packed row-major products of [m,k] and [k,n]. An operand whose batch stride is 0 is shared.
struct Gemm {
  Product how;
  View a, b, result;
  int64_t batch, m, n, k;
  int64_t a_stride, b_stride;
};

}  // namespace onnxvet::cuda
