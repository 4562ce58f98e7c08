#include "runtime/cuda/device/dims.h"

#include <algorithm>

#include "runtime/cuda/device/errors.h"

namespace onnxvet::cuda {

int64_t product(const Dims& dims, size_t begin, size_t end) {
  int64_t result = 1;
  for (size_t axis = begin; axis < std::min(end, dims.size()); ++axis) {
    require(dims[axis] >= 0, "a dimension is negative");
    require(!__builtin_mul_overflow(result, dims[axis], &result), "the number of elements overflows");
  }
  return result;
}

Dims part(const Dims& dims, size_t begin, size_t end) {
  end = std::min(end, dims.size());
  return {dims.data() + std::min(begin, end), dims.data() + end};
}

Dims joined(Dims front, const Dims& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

Dims counting(int64_t begin, int64_t end) {
  Dims numbers;
  for (int64_t number = begin; number < end; ++number) numbers.push_back(number);
  return numbers;
}

Dims with_channels_first(const Dims& dims) {
  require(dims.size() > 2, "an input lacks a batch, a spatial or a channel axis");
  return joined({dims.front(), dims.back()}, part(dims, 1, dims.size() - 1));
}

Dims packed_strides(const Dims& dims) {
  Dims strides(dims.size(), 1);
  for (size_t axis = dims.size(); axis > 1; --axis) strides[axis - 2] = strides[axis - 1] * dims[axis - 1];
  return strides;
}

int64_t resolve_axis(int64_t axis, int64_t rank) {
  require(axis >= -rank && axis < rank, "an axis is out of range");
  return axis < 0 ? axis + rank : axis;
}

Dims resolve_axes(Dims axes, int64_t rank) {
  for (int64_t& axis : axes) axis = resolve_axis(axis, rank);
  return axes;
}

Dims broadcast_dims(const Dims& a, const Dims& b) {
  if (a.size() < b.size()) return broadcast_dims(b, a);
  Dims result = a;
  for (size_t axis = 0; axis < b.size(); ++axis) {
    int64_t& size = result[a.size() - b.size() + axis];
    require(size == b[axis] || size == 1 || b[axis] == 1, "the shapes do not broadcast");
    if (size == 1) size = b[axis];
  }
  return result;
}

Dims broadcast_strides(const Dims& from, const Dims& to) {
  require(from.size() <= to.size(), "an input has too many axes to broadcast");
  Dims strides(to.size(), 0);
  int64_t stride = 1;
  for (size_t back = 1; back <= from.size(); ++back) {
    const int64_t size = from[from.size() - back];
    require(size == 1 || size == to[to.size() - back], "the shapes do not broadcast");
    if (size != 1) strides[to.size() - back] = stride;
    stride *= size;
  }
  return strides;
}

Dims along_axis(int64_t size, int64_t axis, int64_t rank) {
  Dims dims(rank, 1);
  dims[resolve_axis(axis, rank)] = size;
  return dims;
}

// Stores the axes from the last one on, without those of size 1, and merges neighbours that step as one axis would.
// Most tensors end up with one or two, which spares the kernels their divisions.
Indexer::Indexer(const Dims& dims, const Dims& steps, int64_t offset) : start(offset) {
  if (product(dims) == 0) return;
  int count = 0;
  for (size_t axis = dims.size(); axis-- > 0;) {
    if (dims[axis] == 1) continue;
    if (count > 0 && steps[axis] == strides[count - 1] * sizes[count - 1]) {
      sizes[count - 1] *= dims[axis];
      continue;
    }
    support_only(count < kMaxAxes, "more than 8 axes that cannot be merged");
    sizes[count] = dims[axis];
    strides[count++] = steps[axis];
  }
  last = std::max(count - 1, 0);
}

Indexer Indexer::broadcasting(const Dims& from, const Dims& to) { return {to, broadcast_strides(from, to)}; }

}  // namespace onnxvet::cuda
