#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

// Arithmetic on shapes. What ONNX forbids throws Error.
namespace onnxvet::cuda {

using Dims = std::vector<int64_t>;

int64_t product(const Dims& dims, size_t begin = 0, size_t end = SIZE_MAX);
Dims part(const Dims& dims, size_t begin, size_t end = SIZE_MAX);
Dims joined(Dims front, const Dims& back);
// begin, begin + 1, ..., end - 1
Dims counting(int64_t begin, int64_t end);
// [N, ..., C] as [N, C, ...].
Dims with_channels_first(const Dims& dims);
Dims packed_strides(const Dims& dims);
// Counts a negative axis from the back.
int64_t resolve_axis(int64_t axis, int64_t rank);
Dims resolve_axes(Dims axes, int64_t rank);
Dims broadcast_dims(const Dims& a, const Dims& b);
// The strides that read a packed tensor of shape `from` as one of shape `to`.
Dims broadcast_strides(const Dims& from, const Dims& to);
// All ones, but for `size` at `axis`.
Dims along_axis(int64_t size, int64_t axis, int64_t rank);

// Maps a row-major position to an offset in strided memory. Axes that step evenly are merged, so rank is no limit
// unless more than kMaxAxes remain.
struct Indexer {
  static constexpr int kMaxAxes = 8;

  Indexer() = default;
  Indexer(const Dims& dims, const Dims& steps, int64_t offset = 0);
  static Indexer broadcasting(const Dims& from, const Dims& to);

  constexpr int64_t operator()(int64_t position) const {
    int64_t offset = start;
    for (int axis = 0; axis < last; ++axis) {
      const int64_t rest = quotient(position, sizes[axis]);
      offset += (position - (rest * sizes[axis])) * strides[axis];
      position = rest;
    }
    return offset + (position * strides[last]);
  }

  // A GPU divides 32-bit numbers several times as fast as 64-bit ones.
  static constexpr int64_t quotient(int64_t a, int64_t b) {
    return (a | b) >> 32 == 0 ? static_cast<uint32_t>(a) / static_cast<uint32_t>(b) : a / b;
  }

  int last = 0;  // the axes are stored innermost first
  int64_t start = 0;
  int64_t sizes[kMaxAxes] = {};
  int64_t strides[kMaxAxes] = {};
};

}  // namespace onnxvet::cuda
