#pragma once

#include "runtime/cuda/kernels/matmul.h"

// The steps that ONNX's attention and ONNX Runtime's share.
namespace onnxvet::cuda {

// To [batch, heads, sequence, size], from that or from [batch, sequence, heads * size].
Tensor by_head(const Tensor& x, int64_t heads);
// [batch, heads, sequence, size] to [batch, sequence, heads * size]
Tensor join_heads(const Tensor& x);
// Query heads that share a key head are multiplied as the rows of one matrix.
Tensor grouped_product(const Tensor& queries, const Tensor& shared, const Product& how);
// A bias for the scores by which query i sees the keys up to i + past.
Tensor causal_bias(int64_t queries, int64_t keys, int64_t past);

struct Rotation {
  Tensor cos;  // [batch, sequence, width / 2 or more]
  Tensor sin;
  int64_t heads;  // of an input of rank 3
  int64_t width;  // how many features of a head turn; 0 for all
  bool interleaved;
};
Tensor rotate(const Tensor& given, const Rotation& how);

}  // namespace onnxvet::cuda
