#include <cmath>

#include "runtime/cuda/device/elements.cuh"
#include "runtime/cuda/kernels/sampling.h"

namespace onnxvet::cuda {
namespace {

constexpr int kMaxGridAxes = 3;

// A thread sums the pixels around one point of the grid. The bits of `taps` count through them, `tap_bits` for each
// axis, and a pixel's weight is the product of its weights along the axes.
struct GridSample {
  // The pixel that stands for one outside the image, or -1 for a zero.
  ONNXVET_ANYWHERE int padded(int at, int size) const {
    if (at >= 0 && at < size) return at;
    if (how.padding == GridSampling::Padding::Zeros) return -1;
    if (how.padding == GridSampling::Padding::Border || size == 1) return at < 0 ? 0 : size - 1;
    const int period = 2 * (how.align_corners ? size - 1 : size);
    const int phase = ((at % period) + period) % period;
    return phase < size ? phase : period - phase - (how.align_corners ? 0 : 1);
  }

  ONNXVET_ANYWHERE float coordinate(float unit, int size) const {
    const float at = how.align_corners ? (unit + 1) / 2 * (size - 1) : (((unit + 1) * size) - 1) / 2;
    return fminf(fmaxf(at, -1e9F), 1e9F);
  }

  ONNXVET_ANYWHERE void operator()(int64_t position) const {
    const auto [plane, spot] = split(position, output_size);
    const int64_t point = ((split(plane, channels).high * output_size) + spot) * axes;
    const int tap_bits = static_cast<int>(how.interpolation);  // 1, 2 or 4 taps along each axis
    float total = 0;
#pragma unroll 1
    for (int taps = 0; taps < 1 << (tap_bits * axes); ++taps) {
      int64_t source = plane;
      float weight = 1;
#pragma unroll 1
      for (int axis = 0; axis < axes && source >= 0; ++axis) {
        const float at = coordinate(load(grid, point + axes - 1 - axis), sizes[axis]);
        const int tap = (taps >> (tap_bits * axis)) & ((1 << tap_bits) - 1);
        const float pixel = tap_bits == 0 ? rintf(at) : floorf(at) + tap - (tap_bits - 1);
        if (how.interpolation == Interpolation::Linear) weight *= 1 - fabsf(at - pixel);
        if (how.interpolation == Interpolation::Cubic) weight *= cubic_weight(fabsf(at - pixel), -0.75F);
        const int inside = padded(static_cast<int>(pixel), sizes[axis]);
        source = inside < 0 ? -1 : (source * sizes[axis]) + inside;
      }
      if (source >= 0) total += weight * load(x, source);
    }
    store(result, position, total);
  }

  View x, grid, result;
  GridSampling how;
  int64_t channels, output_size;
  int axes;
  int sizes[kMaxGridAxes];
};

// Rounded on its own: a fused multiply-add could tip the truncation that follows.
ONNXVET_ANYWHERE float rounded_product(float a, float b) {
#ifdef __CUDA_ARCH__
  return __fmul_rn(a, b);
#else
  return a * b;
#endif
}

struct Blend {
  struct Axis {
    const int64_t* sources;
    const float* weights;
    int64_t from, to;
  };

  ONNXVET_ANYWHERE void operator()(int64_t position) const {
    const auto [pixel, channel] = split(position, inner);
    const auto [line, column] = split(pixel, columns.to);
    const auto [plane, row] = split(line, rows.to);
    float rounded = 0;
    double exact = 0;
#pragma unroll 1
    for (int corner = 0; corner < 4; ++corner) {
      const int64_t down = (2 * row) + (corner / 2);
      const int64_t across = (2 * column) + (corner % 2);
      const int64_t source = (((plane * rows.from) + rows.sources[down]) * columns.from) + columns.sources[across];
      const float value = load(x, (source * inner) + channel);
      const float weight = rounded_product(columns.weights[across], rows.weights[down]);
      rounded += rounded_product(weight, value);
      exact += static_cast<double>(weight) * value;
    }
    store<double>(result, position, sums == Sums::Exact ? exact : rounded);
  }

  View x, result;
  Axis rows, columns;
  int64_t inner;
  Sums sums;
};

// A thread takes one bin of one box in one channel: the mean or the maximum over an even grid of bilinear samples.
struct RoiAlign {
  // One axis of a box.
  struct Bins {
    float start, size;
    int samples;
  };

  // Two neighbouring pixels, and the weight of the higher.
  struct Between {
    int64_t low, high;
    float weight;
    bool outside;
  };

  ONNXVET_ANYWHERE Bins bins(int64_t corner, int64_t count) const {
    const float shift = how.half_pixel ? 0.5F : 0;
    const float start = (load(boxes, corner) * how.scale) - shift;
    const float length = (load(boxes, corner + 2) * how.scale) - shift - start;
    const float size = (how.half_pixel ? length : fmaxf(length, 1)) / count;
    return {start, size, static_cast<int>(how.samples > 0 ? how.samples : fminf(ceilf(size), 1 << 14))};
  }

  static ONNXVET_ANYWHERE Between locate(const Bins& bins, int64_t bin, int sample, int64_t size) {
    const float at = bins.start + (bin * bins.size) + ((sample + 0.5F) * bins.size / bins.samples);
    const float inside = fminf(fmaxf(at, 0), size - 1);
    const auto low = static_cast<int64_t>(inside);
    return {low, smaller(low + 1, size - 1), inside - low, !(at >= -1 && at <= size)};
  }

  ONNXVET_ANYWHERE float sample(int64_t plane, const Between& row, const Between& column) const {
    if (row.outside || column.outside) return 0;
    float total = how.take_maximum ? -INFINITY : 0;
#pragma unroll 1
    for (int corner = 0; corner < 4; ++corner) {
      const bool down = corner / 2 == 1;
      const bool right = corner % 2 == 1;
      const float weight = (down ? row.weight : 1 - row.weight) * (right ? column.weight : 1 - column.weight);
      const int64_t line = (plane * height) + (down ? row.high : row.low);
      const float value = weight * load(x, (line * width) + (right ? column.high : column.low));
      total = how.take_maximum ? fmaxf(total, value) : total + value;
    }
    return total;
  }

  ONNXVET_ANYWHERE void operator()(int64_t position) const {
    const auto [line, bin_column] = split(position, how.width);
    const auto [box_channel, bin_row] = split(line, how.height);
    const auto [box, channel] = split(box_channel, channels);
    const auto image = load<int64_t>(images, box);
    if (image < 0 || image >= batch) return report(fault);
    const Bins columns = bins(box * 4, how.width);
    const Bins rows = bins((box * 4) + 1, how.height);
    float total = 0;
#pragma unroll 1
    for (int i = 0; i < rows.samples; ++i) {
      const Between row = locate(rows, bin_row, i, height);
#pragma unroll 1
      for (int j = 0; j < columns.samples; ++j) {
        const float value = sample((image * channels) + channel, row, locate(columns, bin_column, j, width));
        total = !how.take_maximum ? total + value : i + j == 0 ? value : fmaxf(total, value);
      }
    }
    store(result, position, how.take_maximum ? total : total / larger(rows.samples * columns.samples, 1));
  }

  View x, boxes, images, result;
  RoiSampling how;
  int64_t batch, channels, height, width;
  Fault fault;
};

}  // namespace

Tensor resample(const Tensor& x, int64_t axis, const Tensor& sources, const Tensor& weights) {
  support_only_float(x);
  Dims dims = x.dims();
  const int64_t old_length = dims[axis];
  const int64_t length = dims[axis] = sources.dim(0);
  const int64_t taps = sources.dim(1);
  const int64_t inner = product(dims, axis + 1);
  Tensor result(DType::Float32, dims);
  const View values = x.view();
  const auto* source = sources.data<int64_t>();
  const auto* weight = weights.data<float>();
  auto* sums = result.data<float>();
  for_each(Place::Varying, result.count(), [=] ONNXVET_ANYWHERE(int64_t i) {
    const auto [row, column] = split(i, inner);
    const auto [outer, at] = split(row, length);
    float total = 0;
#pragma unroll 1
    for (int64_t tap = at * taps; tap < (at + 1) * taps; ++tap) {
      total += weight[tap] * load(values, (((outer * old_length) + source[tap]) * inner) + column);
    }
    sums[i] = total;
  });
  return result;
}

Tensor blend(const Tensor& x, int64_t axis, const Neighbours& rows, const Neighbours& columns, Sums sums) {
  Dims dims = x.dims();
  const auto along = [&](int64_t which, const Neighbours& taps) {
    dims[which] = taps.sources.dim(0);
    return Blend::Axis{taps.sources.data<int64_t>(), taps.weights.data<float>(), x.dim(which), dims[which]};
  };
  const Blend::Axis down = along(axis, rows);
  const Blend::Axis across = along(axis + 1, columns);
  Tensor result(x.dtype(), dims);
  for_each(Place::Varying, result.count(), Blend{x.view(), result.view(), down, across, product(dims, axis + 2), sums});
  return result;
}

Tensor grid_sample(const Tensor& x, const Tensor& grid, const GridSampling& how) {
  support_only_float(x);
  const int64_t axes = x.rank() - 2;
  require(axes > 0 && grid.rank() == x.rank() && grid.dim(-1) == axes && grid.dim(0) == x.dim(0),
          "the grid does not fit the input");
  support_only(axes <= kMaxGridAxes && product(x.dims(), 2) < 1 << 29, "over 3 spatial axes or 2^29 pixels");
  const Dims spatial = part(grid.dims(), 1, axes + 1);
  Tensor result(x.dtype(), joined(part(x.dims(), 0, 2), spatial));
  require(result.count() == 0 || x.count() > 0, "the input is empty");
  GridSample kernel{x.view(), grid.view(), result.view(), how, x.dim(1), product(spatial), static_cast<int>(axes)};
  for (int64_t axis = 0; axis < axes; ++axis) kernel.sizes[axis] = static_cast<int>(x.dim(axis + 2));
  for_each(Place::Varying, result.count(), kernel);
  return result;
}

Tensor roi_align(const Tensor& x, const Tensor& boxes, const Tensor& images, const RoiSampling& how) {
  support_only_float(x);
  require(x.rank() == 4 && boxes.dims() == Dims{images.count(), 4}, "the boxes do not fit the input");
  Tensor result(x.dtype(), {images.count(), x.dim(1), how.height, how.width});
  require(result.count() == 0 || x.count() > 0, "the input is empty");
  for_each(Place::Varying, result.count(),
           RoiAlign{x.view(), boxes.view(), images.view(), result.view(), how, x.dim(0), x.dim(1), x.dim(2), x.dim(3),
                    device::fault()});
  return result;
}

}  // namespace onnxvet::cuda
