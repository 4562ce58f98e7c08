#include <cmath>

#include "runtime/cuda/kernels/movement.h"
#include "runtime/cuda/kernels/order.h"
#include "runtime/cuda/kernels/rows.h"
#include "runtime/cuda/ops/attributes.h"
#include "runtime/cuda/ops/registry.h"

namespace onnxvet::cuda {
namespace {

Tensor drop_axes_unless_kept(const Call& call, const Tensor& reduced, const Dims& axes) {
  if (call.flag("keepdims", true)) return reduced;
  Dims dims;
  for (int64_t axis = 0; axis < reduced.rank(); ++axis) {
    if (std::ranges::count(axes, axis) == 0) dims.push_back(reduced.dim(axis));
  }
  return reduced.reshaped(dims);
}

template <Op kBefore, Op kCombine, Op kAfter = Op::Identity>
Tensor map_and_reduce(const Tensor& x, const Dims& axes) {
  return apply(kAfter, reduce(kCombine, kBefore == Op::Identity ? x : apply(kBefore, widen(x)), axes));
}

Tensor log_sum_exp(const Tensor& given, const Dims& axes) {
  const Tensor x = ir::is_float(given.dtype()) ? widen(given) : cast(given, DType::Float64);
  const Tensor top = reduce(Op::Max, x, axes);
  const Tensor shift = where(apply({Op::IsInf, 1, 1}, top), Tensor::real(0, top.dtype()), top);
  return plus(map_and_reduce<Op::Exp, Op::Add, Op::Log>(apply(Op::Sub, x, shift), axes), shift);
}

template <Tensor (*kReduce)(const Tensor&, const Dims&)>
void reduction(const Call& call) {
  const Dims axes = read_reduced_axes(call);
  call.give(drop_axes_unless_kept(call, cast(kReduce(call.input(0), axes), call.input(0).dtype()), axes));
}

template <Op kOp>
void arg_reduction(const Call& call) {
  const Dims axes = read_reduced_axes(call);
  call.give(
      drop_axes_unless_kept(call, arg_extreme(kOp, call.input(0), axes[0], call.flag("select_last_index")), axes));
}

// Its own inverse.
Tensor swap_with_last(const Tensor& x, int64_t axis) {
  Dims order = counting(0, x.rank());
  const int64_t chosen = resolve_axis(axis, x.rank());
  std::swap(order[chosen], order.back());
  return transpose(x, order);
}

template <Op kOp>
void cumulative(const Call& call) {
  const int64_t axis = call.input(1).only_int();
  const Accumulation how{.op = kOp, .exclusive = call.flag("exclusive"), .reverse = call.flag("reverse")};
  call.give(swap_with_last(accumulate(swap_with_last(call.input(0), axis), how), axis));
}

// Each round doubles the number of terms that an element has taken in.
void cumulative_log_sum_exp(const Call& call) {
  Tensor y = widen(call.input(0));
  const int64_t axis = resolve_axis(call.int_or("axis", 0), y.rank());
  const Tensor nothing = Tensor::real(-INFINITY, y.dtype());
  for (int64_t reach = 1; reach < y.dim(axis); reach *= 2) {
    Dims corner(y.rank(), 0);
    corner[axis] = reach;
    y = apply(Op::LogAddExp, y, embed(slice(y, axis, 0, y.dim(axis) - reach), y.dims(), corner, nothing));
  }
  call.give(cast(y, call.input(0).dtype()));
}

void top_k(const Call& call) {
  const Tensor& x = call.input(0);
  const int64_t axis = call.int_or("axis", -1);
  const int64_t k = call.has(1) ? call.input(1).only_int() : call.int_or("k", 0);
  const Direction direction = call.flag("largest", true) ? Direction::Descending : Direction::Ascending;
  const Tensor indices = swap_with_last(slice(argsort(swap_with_last(x, axis), direction), -1, 0, k), axis);
  if (call.wants(0)) call.give(gather_elements(x, indices, axis));
  call.give(1, indices);
}

}  // namespace

Operators reduction_operators() {
  return {
      {"ArgMax", arg_reduction<Op::Max>, "uint64"},
      {"ArgMin", arg_reduction<Op::Min>, "uint64"},
      {"CumProd", cumulative<Op::Mul>},
      {"CumSum", cumulative<Op::Add>},
      {"LogCumSumExp", cumulative_log_sum_exp},
      {"ReduceL1", reduction<map_and_reduce<Op::Abs, Op::Add>>},
      {"ReduceL2", reduction<map_and_reduce<Op::Square, Op::Add, Op::Sqrt>>},
      {"ReduceLogSum", reduction<map_and_reduce<Op::Identity, Op::Add, Op::Log>>},
      {"ReduceLogSumExp", reduction<log_sum_exp>},
      {"ReduceMax", reduction<map_and_reduce<Op::Identity, Op::Max>>, "uint64"},
      {"ReduceMean", reduction<mean>},
      {"ReduceMin", reduction<map_and_reduce<Op::Identity, Op::Min>>, "uint64"},
      {"ReduceProd", reduction<map_and_reduce<Op::Identity, Op::Mul>>},
      {"ReduceSum", reduction<map_and_reduce<Op::Identity, Op::Add>>},
      {"ReduceSumSquare", reduction<map_and_reduce<Op::Square, Op::Add>>},
      {"TopK", top_k},
  };
}

}  // namespace onnxvet::cuda
