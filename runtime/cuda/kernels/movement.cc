#include "runtime/cuda/kernels/movement.h"

// What is composed from the kernels of copy.cu.
namespace onnxvet::cuda {

Tensor transpose(const Tensor& x, const Dims& permutation) {
  const Dims axes = resolve_axes(permutation, x.rank());
  const Dims all = counting(0, x.rank());
  require(std::is_permutation(axes.begin(), axes.end(), all.begin(), all.end()), "perm is no permutation of the axes");
  const Dims packed = packed_strides(x.dims());
  Dims dims;
  Dims strides;
  for (const int64_t axis : axes) {
    dims.push_back(x.dim(axis));
    strides.push_back(packed[axis]);
  }
  return strided(x, dims, strides);
}

Tensor transpose_matrices(const Tensor& x) { return transpose(x, joined(counting(0, x.rank() - 2), {-1, -2})); }

Tensor expand(const Tensor& x, const Dims& dims) { return strided(x, dims, broadcast_strides(x.dims(), dims)); }

Tensor slice(const Tensor& x, int64_t axis, int64_t start, int64_t length) {
  axis = resolve_axis(axis, x.rank());
  require(start >= 0 && length >= 0 && length <= x.dim(axis) - start, "a part lies outside the input");
  Dims dims = x.dims();
  dims[axis] = length;
  const Dims strides = packed_strides(x.dims());
  return strided(x, dims, strides, start * strides[axis]);
}

Tensor stack(std::vector<Tensor> parts, int64_t axis) {
  for (Tensor& tensor : parts) {
    Dims dims = tensor.dims();
    dims.insert(dims.begin() + resolve_axis(axis, tensor.rank() + 1), 1);
    tensor = tensor.reshaped(dims);
  }
  return concat(parts, axis);
}

Tensor gather_elements(const Tensor& x, const Tensor& indices, int64_t axis) {
  return gather(x.reshaped({x.count()}), element_positions(x.dims(), indices, axis), 0);
}

}  // namespace onnxvet::cuda
