#include <cmath>

#include "runtime/cuda/device/elements.cuh"
#include "runtime/cuda/kernels/rows.h"

namespace onnxvet::cuda {
namespace {

// A tensor seen as rows that run along some of its axes.
struct Rows {
  Indexer start;
  Indexer step;
  int64_t length;
};

Dims without_axes(Dims dims, const Dims& axes) {
  for (const int64_t axis : axes) dims[resolve_axis(axis, static_cast<int64_t>(dims.size()))] = 1;
  return dims;
}

Rows rows_along(const Tensor& x, const Dims& axes) {
  Dims within(x.rank(), 1);
  for (const int64_t axis : resolve_axes(axes, x.rank())) within[axis] = x.dim(axis);
  const Dims strides = packed_strides(x.dims());
  return {Indexer(without_axes(x.dims(), axes), strides), Indexer(within, strides), product(within)};
}

// What reducing nothing gives.
template <class T>
T neutral(Op op, DType dtype) {
  if (op == Op::Add || op == Op::Mul) return op == Op::Mul;
  if constexpr (std::is_integral_v<T>) {
    if (dtype == DType::Bool) return op == Op::Min;
    support_only(dtype != DType::UInt64, "type uint64");
    const bool is_signed = !ir::is_unsigned(dtype);
    const auto highest = static_cast<T>(UINT64_MAX >> (64 - ir::bits_of(dtype) + is_signed));
    return op == Op::Min ? highest : is_signed ? -highest - 1 : 0;
  } else {
    return op == Op::Min ? INFINITY : -INFINITY;
  }
}

template <class T>
struct Reduction {
  ONNXVET_ANYWHERE void operator()(int64_t row, Team team) const {
    const auto combine = [op = op](T a, T b) {
      return op == Op::Add ? a + b : op == Op::Mul ? a * b : op == Op::Max ? larger(a, b) : smaller(a, b);
    };
    const int64_t start = rows.start(row);
    T total = initial;
#pragma unroll 1
    for (int64_t i = team.lane; i < rows.length; i += team.size) {
      total = combine(total, load<T>(values, start + rows.step(i)));
    }
    total = team.reduce(total, combine);
    if (team.lane == 0) store(result, row, total / divisor);
  }

  View values;
  View result;
  Rows rows;
  Op op;
  T initial;
  T divisor;
};

Tensor reduce_and_divide(Op op, const Tensor& x, const Dims& axes, bool by_length) {
  const bool is_half = ir::is_float(x.dtype()) && ir::size_of(x.dtype()) == 2;
  Tensor result(is_half ? DType::Float32 : x.dtype(), without_axes(x.dims(), axes), x.place());
  const Place place = result.place();
  const Rows rows = rows_along(x, axes);
  with_compute_type(x.dtype(), [&](auto zero) {
    using T = decltype(zero);
    const T divisor = by_length ? std::max<int64_t>(rows.length, 1) : 1;
    for_each_row(place, result.count(), rows.length,
                 Reduction<T>{x.view(place), result.view(place), rows, op, neutral<T>(op, x.dtype()), divisor});
  });
  return result;
}

template <class T>
struct Softmax {
  ONNXVET_ANYWHERE void operator()(int64_t row, Team team) const {
    const auto [outer, column] = split(row, stride);
    const int64_t first = (((outer * length) + team.lane) * stride) + column;
    const int64_t end = (outer + 1) * length * stride;
    const int64_t step = team.size * stride;
    T top = -INFINITY;
    for (int64_t i = first; i < end; i += step) top = larger(top, load<T>(values, i));
    top = team.reduce(top, [](T a, T b) { return larger(a, b); });
    T total = 0;
    for (int64_t i = first; i < end; i += step) total += exp(load<T>(values, i) - top);
    total = team.sum(total);
    for (int64_t i = first; i < end; i += step) {
      const T shifted = load<T>(values, i) - top;
      store<T>(result, i, form == SoftmaxForm::Logarithm ? shifted - log(total) : exp(shifted) / total);
    }
  }

  View values;
  View result;
  int64_t length;
  int64_t stride;
  SoftmaxForm form;
};

template <class T>
struct Normalize {
  ONNXVET_ANYWHERE void operator()(int64_t row, Team team) const {
    const int64_t first = (row * length) + team.lane;
    const int64_t end = (row + 1) * length;
    T mean = 0;
    if (centered) {
      for (int64_t i = first; i < end; i += team.size) mean += load<T>(values, i);
      mean = team.sum(mean) / length;
    }
    T squares = 0;
    for (int64_t i = first; i < end; i += team.size) {
      const T deviation = load<T>(values, i) - mean;
      squares += deviation * deviation;
    }
    const T inverse = 1 / sqrt((team.sum(squares) / length) + epsilon);
#pragma unroll 1
    for (int64_t i = first; i < end; i += team.size) {
      T value = (load<T>(values, i) - mean) * inverse;
      if (scale.data) value *= load<T>(scale, scale_index(i));
      if (bias.data) value += load<T>(bias, bias_index(i));
      store(result, i, value);
    }
    if (team.lane > 0) return;
    means[row] = static_cast<float>(mean);
    inverses[row] = static_cast<float>(inverse);
  }

  View values, result, scale, bias;
  Indexer scale_index, bias_index;
  float* means;
  float* inverses;
  int64_t length;
  float epsilon;
  bool centered;
};

template <class Function>
void with_real_type(DType dtype, Function function) {
  require(ir::is_float(dtype), "the input must have a floating-point type");
  return dtype == DType::Float64 ? function(double{}) : function(float{});
}

}  // namespace

Tensor reduce(Op op, const Tensor& x, const Dims& axes) { return reduce_and_divide(op, x, axes, false); }

Tensor mean(const Tensor& x, const Dims& axes) { return reduce_and_divide(Op::Add, x, axes, true); }

// Finds each row's extreme first, and then the first or last position that holds it or a NaN.
Tensor arg_extreme(Op op, const Tensor& x, int64_t axis, bool last_of_equals) {
  const Tensor extremes = reduce(op, x, {axis});
  Tensor result(DType::Int64, extremes.dims(), extremes.place());
  require(result.count() == 0 || x.dim(axis) > 0, "the axis is empty");
  const Place place = result.place();
  const Rows rows = rows_along(x, {axis});
  const View values = x.view(place);
  const View best = extremes.view(place);
  const bool is_real = ir::is_float(x.dtype());
  auto* indices = result.data<int64_t>(place);
  for_each_row(place, result.count(), rows.length, [=] ONNXVET_ANYWHERE(int64_t row, Team team) {
    const auto prefer = [=](int64_t a, int64_t b) { return last_of_equals ? larger(a, b) : smaller(a, b); };
    int64_t found = last_of_equals ? 0 : rows.length - 1;
#pragma unroll 1
    for (int64_t i = team.lane; i < rows.length; i += team.size) {
      const int64_t at = rows.start(row) + rows.step(i);
      const double value = load<double>(values, at);
      const bool matches = is_real ? value == load<double>(best, row) || value != value
                                   : load<int64_t>(values, at) == load<int64_t>(best, row);
      if (matches) found = prefer(found, i);
    }
    found = team.reduce(found, prefer);
    if (team.lane == 0) indices[row] = found;
  });
  return result;
}

Tensor softmax(const Tensor& x, int64_t axis, SoftmaxForm form) {
  const int64_t length = x.dim(axis);
  if (x.count() == 0) return x;
  const int64_t stride = product(x.dims(), resolve_axis(axis, x.rank()) + 1);
  Tensor result(x.dtype(), x.dims());
  with_real_type(x.dtype(), [&](auto zero) {
    for_each_row(Place::Varying, x.count() / length, length,
                 Softmax<decltype(zero)>{x.view(), result.view(), length, stride, form});
  });
  return result;
}

Normalized normalize(const Tensor& x, const Normalization& how) {
  const int64_t axis = resolve_axis(how.axis, x.rank());
  const Dims per_row = without_axes(x.dims(), counting(axis, x.rank()));
  Normalized result{{x.dtype(), x.dims()}, {DType::Float32, per_row}, {DType::Float32, per_row}};
  const int64_t length = product(x.dims(), axis);
  with_real_type(x.dtype(), [&](auto zero) {
    for_each_row(Place::Varying, result.mean.count(), length,
                 Normalize<decltype(zero)>{x.view(), result.values.view(), how.scale.view(), how.bias.view(),
                                           Indexer::broadcasting(how.scale.dims(), x.dims()),
                                           Indexer::broadcasting(how.bias.dims(), x.dims()), result.mean.data<float>(),
                                           result.inverse_deviation.data<float>(), length, how.epsilon, how.centered});
  });
  return result;
}

}  // namespace onnxvet::cuda
