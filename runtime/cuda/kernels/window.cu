#include <cmath>

#include "runtime/cuda/device/elements.cuh"
#include "runtime/cuda/kernels/window.h"

namespace onnxvet::cuda {
namespace {

constexpr int kAxes = 4;

struct Axis {
  int input = 1, output = 1, kernel = 1, stride = 1, dilation = 1, begin = 0, end = 0;
};

// A Window with exactly kAxes axes, the leading ones of size 1.
struct Geometry {
  explicit Geometry(const Window& w)
      : input_size(product(w.input)), output_size(product(w.output)), taps(product(w.kernel)) {
    support_only(w.input.size() <= kAxes, "more than 4 spatial axes");
    const auto narrow = [](int64_t number) {
      support_only(std::abs(number) < 1 << 29, "a spatial size over 2^29");
      return static_cast<int>(number);
    };
    narrow(std::max({input_size, output_size, taps}) / 4);
    for (size_t i = 0; i < w.input.size(); ++i) {
      axes[kAxes - w.input.size() + i] = {narrow(w.input[i]),   narrow(w.output[i]),    narrow(w.kernel[i]),
                                          narrow(w.strides[i]), narrow(w.dilations[i]), narrow(w.pads_begin[i]),
                                          narrow(w.pads_end[i])};
    }
  }

  struct Point {
    int at[kAxes];
  };

  ONNXVET_ANYWHERE Point locate(unsigned position) const {
    Point point;
#pragma unroll
    for (int i = kAxes - 1; i >= 0; --i) {
      const unsigned rest = axes[i].output == 1 ? position : position / axes[i].output;
      point.at[i] = static_cast<int>(position - (rest * axes[i].output));
      position = rest;
    }
    return point;
  }

  // Calls visit(position in the input, position in the kernel) for each tap that meets the input, in row-major order.
  template <bool kTransposed, int kAxis = 0, class Visit>
  ONNXVET_ANYWHERE void for_each_tap(const Point& point, Visit visit, int input = 0, int tap = 0) const {
    if constexpr (kAxis == kAxes) {
      visit(input, tap);
    } else {
      const Axis& axis = axes[kAxis];
#pragma unroll 1
      for (int k = 0; k < axis.kernel; ++k) {
        int at = (point.at[kAxis] * axis.stride) - axis.begin + (k * axis.dilation);
        if constexpr (kTransposed) {
          const int spread = point.at[kAxis] + axis.begin - (k * axis.dilation);
          at = spread % axis.stride == 0 ? spread / axis.stride : -1;
        }
        if (at < 0 || at >= axis.input) continue;
        for_each_tap<kTransposed, kAxis + 1>(point, visit, (input * axis.input) + at, (tap * axis.kernel) + k);
      }
    }
  }

  // With ceil_mode, a window may reach beyond even the pads.
  ONNXVET_ANYWHERE int taps_within_pads(const Point& point) const {
    int count = 1;
#pragma unroll
    for (int i = 0; i < kAxes; ++i) {
      const Axis& axis = axes[i];
      const int room = axis.begin + axis.input + axis.end - (point.at[i] * axis.stride);
      count *= smaller(axis.kernel, (room + axis.dilation - 1) / axis.dilation);
    }
    return count;
  }

  ONNXVET_ANYWHERE int to_column_major(int position) const {
    int result = 0;
#pragma unroll
    for (int i = kAxes - 1; i >= 0; --i) {
      result = (result * axes[i].input) + (position % axes[i].input);
      position /= axes[i].input;
    }
    return result;
  }

  Axis axes[kAxes];
  int64_t input_size, output_size, taps;
};

// A thread sums one output element. A transposed convolution does so too: it asks which inputs reach that element, and
// so needs no atomic additions.
template <class T, bool kTransposed>
struct DirectConvolution {
  ONNXVET_ANYWHERE void operator()(int64_t position) const {
    const auto [plane, spot] = split(position, g.output_size);
    const auto [image_group, filter] = split(plane, filters);
    const int64_t group = split(image_group, groups).low;
    const int64_t first_input = image_group * channels * g.input_size;
    const int64_t first_weight = ((group * filters * channels) + (kTransposed ? filter : filter * channels)) * g.taps;
    const int64_t weight_step = (kTransposed ? filters : 1) * g.taps;
    T total = 0;
    g.for_each_tap<kTransposed>(g.locate(spot), [&](int input, int tap) {
#pragma unroll 1
      for (int64_t c = 0; c < channels; ++c) {
        total +=
            load<T>(x, first_input + (c * g.input_size) + input) * load<T>(w, first_weight + (c * weight_step) + tap);
      }
    });
    store(result, position, total);
  }

  View x, w, result;
  Geometry g;
  int64_t groups, channels, filters;  // the last two in each group
};

template <class T>
struct Pool {
  ONNXVET_ANYWHERE void operator()(int64_t position) const {
    const auto [plane, spot] = split(position, g.output_size);
    const int64_t first = plane * g.input_size;
    const Geometry::Point point = g.locate(spot);
    T total = kind == Pooling::Max ? -INFINITY : 0;
    int count = 0;
    int best = 0;
    g.for_each_tap<false>(point, [&](int input, int /*tap*/) {
      const T value = load<T>(x, first + input);
      if (kind != Pooling::Max) {
        total += value;
      } else if (value > total || count == 0 || total != total) {
        total = value;
        best = input;
      }
      ++count;
    });
    if (kind == Pooling::Average) total /= larger(count, 1);
    if (kind == Pooling::AverageWithPads) total /= g.taps_within_pads(point);
    store(result, position, total);
    if (indices) indices[position] = first + (column_major && count > 0 ? g.to_column_major(best) : best);
  }

  View x, result;
  int64_t* indices;
  Geometry g;
  Pooling kind;
  bool column_major;
};

template <class T, bool kTransposed>
void launch_convolution(const Tensor& x, const Tensor& w, const Tensor& result, const Convolution& how) {
  for_each(Place::Varying, result.count(),
           DirectConvolution<T, kTransposed>{x.view(), w.view(), result.view(), Geometry(how.window), how.groups,
                                             x.dim(1) / how.groups, result.dim(1) / how.groups});
}

template <class T>
void launch_pool(Pooling kind, const Tensor& x, const Pooled& result, const Window& window, IndexOrder order) {
  for_each(Place::Varying, result.values.count(),
           Pool<T>{x.view(), result.values.view(), result.indices.data<int64_t>(), Geometry(window), kind,
                   order == IndexOrder::ColumnMajor});
}

}  // namespace

Dims convolved_dims(const Dims& x, const Dims& w, const Convolution& how) {
  return joined({x[0], how.transposed ? w[1] * how.groups : w[0]}, how.window.output);
}

Tensor convolve_directly(const Tensor& x, const Tensor& w, const Convolution& how) {
  Tensor result(x.dtype(), convolved_dims(x.dims(), w.dims(), how));
  if (how.transposed) {
    support_only_float(x);
    launch_convolution<float, true>(x, w, result, how);
  } else if (x.dtype() == DType::Float64) {
    launch_convolution<double, false>(x, w, result, how);
  } else {
    launch_convolution<float, false>(x, w, result, how);
  }
  return result;
}

Pooled pool(Pooling kind, const Tensor& x, const Window& window, IndexOrder indices) {
  Pooled result{{x.dtype(), joined(part(x.dims(), 0, 2), window.output)}};
  if (indices != IndexOrder::None) result.indices = Tensor(DType::Int64, result.values.dims());
  if (x.dtype() == DType::Float64) {
    launch_pool<double>(kind, x, result, window, indices);
  } else {
    launch_pool<float>(kind, x, result, window, indices);
  }
  return result;
}

}  // namespace onnxvet::cuda
