#include <cmath>

#include "runtime/cuda/device/elements.cuh"
#include "runtime/cuda/kernels/movement.h"
#include "runtime/cuda/kernels/order.h"

namespace onnxvet::cuda {
namespace {

// Integers that order as the elements do.
// The bits of a positive double order as the number does, and flipping all bits reverses an order.
Tensor sort_keys(const Tensor& x, Direction direction) {
  Tensor result(DType::Int64, x.dims(), x.place());
  auto* keys = result.data<int64_t>(result.place());
  const View values = x.view(result.place());
  const bool is_real = ir::is_float(x.dtype());
  for_each(result.place(), x.count(), [=] ONNXVET_ANYWHERE(int64_t i) {
    int64_t key = 0;
    if (is_real) {
      const double value = load<double>(values, i);
      const auto magnitude = elements::same_bits<int64_t>(fabs(value));
      key = value < 0 ? -magnitude : magnitude;
    } else {
      key = load<int64_t>(values, i) ^ (values.dtype == DType::UInt64 ? INT64_MIN : 0);
    }
    keys[i] = direction == Direction::Descending ? ~key : key;
  });
  return result;
}

// One pass of a merge sort: each element finds its place by a binary search of the neighbouring run.
struct MergeRuns {
  ONNXVET_ANYWHERE void operator()(int64_t position) const {
    const auto [row, column] = split(position, length);
    const int64_t base = row * length;
    const int64_t index = from ? from[position] : column;
    const int64_t key = keys[base + index];
    const int64_t own_run = column & -run;
    const int64_t other_run = own_run ^ run;
    int64_t low = other_run;
    int64_t high = smaller(other_run + run, length);
    while (low < high) {
      const int64_t middle = (low + high) / 2;
      const int64_t other = keys[base + (from ? from[base + middle] : middle)];
      if (other < key || (other == key && other_run < own_run)) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    to[base + smaller(own_run, other_run) + (column - own_run) + (low - other_run)] = index;
  }

  const int64_t* keys;
  const int64_t* from;  // null in the first pass
  int64_t* to;
  int64_t length;
  int64_t run;  // a power of two
};

// A thread takes one chunk of a row. The first pass leaves each chunk's total; the second starts from those before.
template <class T>
struct Scan {
  ONNXVET_ANYWHERE T combine(T a, T b) const { return how.op == Op::Add ? a + b : a * b; }

  ONNXVET_ANYWHERE void operator()(int64_t position) const {
    const auto [row, chunk] = split(position, chunks);
    T total = how.op == Op::Add ? 0 : 1;
    for (int64_t before = 0; result.data && before < chunk; ++before) {
      total = combine(total, totals[(row * chunks) + before]);
    }
#pragma unroll 1
    for (int64_t step = chunk * chunk_length; step < smaller((chunk + 1) * chunk_length, length); ++step) {
      const int64_t at = (row * length) + (how.reverse ? length - 1 - step : step);
      const T next = combine(total, load<T>(values, at));
      if (result.data) store(result, at, how.exclusive ? total : next);
      total = next;
    }
    if (!result.data) totals[position] = total;
  }

  View values;
  T* totals;
  Accumulation how;
  int64_t length;
  int64_t chunk_length;
  int64_t chunks;
  View result;  // absent in the first pass
};

}  // namespace

Tensor argsort(const Tensor& x, Direction direction) {
  const Tensor keys = sort_keys(x, direction);
  const Place place = keys.place();
  Tensor order;
  for (int64_t run = 1; run == 1 || run < x.dim(-1); run *= 2) {
    const Tensor merged(DType::Int64, x.dims(), place);
    for_each(
        place, x.count(),
        MergeRuns{keys.data<int64_t>(place), order.data<int64_t>(place), merged.data<int64_t>(place), x.dim(-1), run});
    order = merged;
  }
  return order;
}

Tensor accumulate(const Tensor& x, const Accumulation& how) {
  if (x.count() == 0) return x;
  Tensor result(x.dtype(), x.dims(), x.place());
  const Place place = result.place();
  const int64_t length = x.dim(-1);
  const int64_t chunk_length = std::max<int64_t>(256, std::llround(std::sqrt(length)));
  const int64_t chunks = (length + chunk_length - 1) / chunk_length;
  with_compute_type(x.dtype(), [&](auto zero) {
    using T = decltype(zero);
    const Tensor totals(elements::kNative<T>, {x.count() / length, chunks}, place);
    Scan<T> kernel{x.view(place), totals.data<T>(place), how, length, chunk_length, chunks};
    if (chunks > 1) for_each(place, totals.count(), kernel);
    kernel.result = result.view(place);
    for_each(place, totals.count(), kernel);
  });
  return result;
}

// A running count of the nonzero elements tells each of them its place in the result.
Tensor nonzero_positions(const Tensor& x) {
  if (x.count() == 0) return Tensor::list({});
  const Tensor seen = accumulate(cast(cast(x, DType::Bool), DType::Int64).reshaped({x.count()}), {});
  Tensor result(DType::Int64, {slice(seen, 0, x.count() - 1, 1).only_int()}, seen.place());
  auto* positions = result.data<int64_t>(result.place());
  const auto* counts = seen.data<int64_t>(result.place());
  for_each(result.place(), x.count(), [=] ONNXVET_ANYWHERE(int64_t i) {
    if (counts[i] > (i > 0 ? counts[i - 1] : 0)) positions[counts[i] - 1] = i;
  });
  return result;
}

}  // namespace onnxvet::cuda
