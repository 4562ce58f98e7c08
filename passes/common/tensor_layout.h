#pragma once

#include <optional>
#include <span>

#include "ir/tensor.h"

// Moves the elements of constants. The arguments must fit each other, and the type must be `is_movable`.
namespace onnxvet::passes {

// False for strings and for types of less than a byte.
inline bool is_movable(ir::DType dtype) { return ir::size_of(dtype) > 0; }

// Nothing where the two do not broadcast.
std::optional<ir::Ints> broadcast_dims(const ir::Ints& a, const ir::Ints& b);
// Row-major, in elements.
ir::Ints strides_of(const ir::Ints& dims);
// The strides that read a tensor of `dims` as if it were broadcast to `target`.
ir::Ints broadcast_strides(const ir::Ints& dims, const ir::Ints& target);

// Element [i,j,..] of the result is element `offset + i*strides[0] + j*strides[1] + ..` of `source`.
ir::Tensor strided_copy(const ir::Tensor& source, const ir::Ints& dims, const ir::Ints& strides, int64_t offset = 0);
ir::Tensor transpose(const ir::Tensor& source, const ir::Ints& perm);
ir::Tensor broadcast_to(const ir::Tensor& source, const ir::Ints& dims);
// `count` positions of `axis`, from `start`.
ir::Tensor narrow(const ir::Tensor& source, int64_t axis, int64_t start, int64_t count);
// The given positions of `axis`, each within [0, size).
ir::Tensor take(const ir::Tensor& source, int64_t axis, const ir::Ints& positions);
ir::Tensor concat(std::span<const ir::Tensor> parts, int64_t axis);

}  // namespace onnxvet::passes
