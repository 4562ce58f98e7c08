#pragma once

#include <vector>

#include "runtime/cuda/kernels/elementwise.h"

// Kernels that move elements without looking at them. An index out of range is reported as a Fault.
namespace onnxvet::cuda {

// The packed tensor of shape `dims` that these strides read from x.
Tensor strided(const Tensor& x, const Dims& dims, const Dims& strides, int64_t offset = 0);
Tensor transpose(const Tensor& x, const Dims& permutation);
// Swaps the last two axes.
Tensor transpose_matrices(const Tensor& x);
Tensor expand(const Tensor& x, const Dims& dims);
Tensor slice(const Tensor& x, int64_t axis, int64_t start, int64_t length);
Tensor concat(const std::vector<Tensor>& parts, int64_t axis);
// Concatenates along a new axis.
Tensor stack(std::vector<Tensor> parts, int64_t axis);
// x at `corner` in a larger tensor that is otherwise `value`.
Tensor embed(const Tensor& x, const Dims& dims, const Dims& corner, const Tensor& value);
Tensor where(const Tensor& condition, const Tensor& a, const Tensor& b);
// 0, 1, 2, ... as int64.
Tensor iota(const Dims& dims);
// The same bits as another type of the same size.
Tensor reinterpret(const Tensor& x, DType dtype);

Tensor gather(const Tensor& x, const Tensor& indices, int64_t axis);
// The flat positions in a tensor of shape `dims` that GatherElements' indices name.
Tensor element_positions(const Dims& dims, const Tensor& indices, int64_t axis);
// The rows that GatherND's index tuples name, where the axes that they and the batch cover are flattened to one.
Tensor tuple_positions(const Dims& dims, const Tensor& indices, int64_t batch_axes);
Tensor gather_elements(const Tensor& x, const Tensor& indices, int64_t axis);
// x with each row of `updates` combined into the row at its position. Op::Identity overwrites.
Tensor scatter(const Tensor& x, const Tensor& positions, const Tensor& updates, Op combine);

}  // namespace onnxvet::cuda
