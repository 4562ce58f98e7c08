#pragma once

#include "runtime/cuda/device/tensor.h"

// Kernels that read an image between its pixels.
namespace onnxvet::cuda {

enum class Interpolation : uint8_t { Nearest, Linear, Cubic };

// Keys' cubic kernel, with coefficient `a`.
template <class T>
constexpr T cubic_weight(T distance, T a) {
  if (distance <= 1) return ((((a + 2) * distance) - (a + 3)) * distance * distance) + 1;
  return distance < 2 ? ((((distance - 5) * distance) + 8) * distance - 4) * a : 0;
}

// Each new position along `axis` is a weighted sum of old ones. `sources` and `weights` are [positions, taps].
Tensor resample(const Tensor& x, int64_t axis, const Tensor& sources, const Tensor& weights);

// The two old positions that each new one lies between, and their weights. Both are [positions, 2].
struct Neighbours {
  Tensor sources, weights;
};
enum class Sums : uint8_t { Float, Exact };
// Bilinear resampling of integers along `axis` and the next. The four terms are summed row by row, and truncated.
Tensor blend(const Tensor& x, int64_t axis, const Neighbours& rows, const Neighbours& columns, Sums sums);

struct GridSampling {
  enum class Padding : uint8_t { Zeros, Border, Reflection };
  Interpolation interpolation;
  Padding padding;
  bool align_corners;
};
Tensor grid_sample(const Tensor& x, const Tensor& grid, const GridSampling& how);

struct RoiSampling {
  int64_t height, width;
  int64_t samples;  // along each axis of a bin; 0 adapts to its size
  float scale;
  bool half_pixel;
  bool take_maximum;
};
Tensor roi_align(const Tensor& x, const Tensor& boxes, const Tensor& images, const RoiSampling& how);

}  // namespace onnxvet::cuda
