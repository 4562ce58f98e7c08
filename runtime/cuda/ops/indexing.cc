#include "runtime/cuda/kernels/movement.h"
#include "runtime/cuda/kernels/order.h"
#include "runtime/cuda/ops/registry.h"

namespace onnxvet::cuda {
namespace {

void gather_slices(const Call& call) { call.give(gather(call.input(0), call.input(1), call.int_or("axis", 0))); }

void gather_by_element(const Call& call) {
  call.give(gather_elements(call.input(0), call.input(1), call.int_or("axis", 0)));
}

void gather_by_tuple(const Call& call) {
  const Tensor& x = call.input(0);
  const int64_t batch_axes = call.int_or("batch_dims", 0);
  for (int64_t axis = 0; axis < std::min({batch_axes, x.rank(), call.input(1).rank()}); ++axis) {
    support_only(x.dim(axis) == 1 || x.dim(axis) == call.input(1).dim(axis), "batch axes that differ");
  }
  const Tensor rows = tuple_positions(x.dims(), call.input(1), batch_axes);
  const int64_t covered = batch_axes + call.input(1).dim(-1);
  call.give(gather(x.reshaped(joined({product(x.dims(), 0, covered)}, part(x.dims(), covered))), rows, 0));
}

Op reduction_of(const Call& call) {
  const std::string name = call.string_or("reduction", "none");
  if (name == "add") return Op::Add;
  if (name == "mul") return Op::Mul;
  if (name == "max") return Op::Max;
  if (name == "min") return Op::Min;
  require(name == "none", "the reduction is unknown");
  return Op::Identity;
}

// An element's own value counts as one of its terms. Integers round down.
Tensor scatter_mean(const Tensor& x, const Tensor& positions, const Tensor& updates) {
  const bool is_real = ir::is_float(x.dtype());
  support_only(is_real || ir::bits_of(x.dtype()) < 64, "a mean of 64-bit integers");
  const DType wide = is_real ? DType::Float64 : DType::Int64;
  const auto ones_like = [&](const Tensor& like) { return expand(Tensor::real(1, wide), like.dims()); };
  Tensor sums = scatter(cast(x, wide), positions, cast(updates, wide), Op::Add);
  const Tensor counts = scatter(ones_like(x), positions, ones_like(updates), Op::Add);
  if (!is_real) sums = apply(Op::Sub, sums, apply(Op::Mod, sums, counts));
  return cast(apply(Op::Div, sums, counts), x.dtype());
}

void scatter_at(const Call& call, const Tensor& positions) {
  const Tensor& x = call.input(0);
  const Tensor& updates = call.input(2);
  call.give(call.string_or("reduction", "none") == "mean" ? scatter_mean(x, positions, updates)
                                                          : scatter(x, positions, updates, reduction_of(call)));
}

void scatter_by_element(const Call& call) {
  const Tensor& x = call.input(0);
  require(call.input(1).dims() == call.input(2).dims(), "the indices and updates differ in shape");
  scatter_at(call, element_positions(x.dims(), call.input(1), call.int_or("axis", 0)));
}

void scatter_by_tuple(const Call& call) {
  const Tensor& x = call.input(0);
  const Tensor rows = tuple_positions(x.dims(), call.input(1), 0);
  require(call.input(2).dims() == joined(rows.dims(), part(x.dims(), call.input(1).dim(-1))),
          "the updates' shape does not fit the indices");
  scatter_at(call, rows);
}

void non_zero(const Call& call) {
  const Tensor& x = call.input(0);
  const Dims dims = x.rank() > 0 ? x.dims() : Dims{1};
  const auto column = [](const Dims& numbers) { return Tensor::list(numbers).reshaped({std::ssize(numbers), 1}); };
  call.give(apply(Op::Mod, apply(Op::Div, nonzero_positions(x), column(packed_strides(dims))), column(dims)));
}

void compress(const Call& call) {
  const Tensor& given = call.input(0);
  const Tensor x = call.has_attribute("axis") ? given : given.reshaped({given.count()});
  const int64_t axis = call.int_or("axis", 0);
  const Tensor& condition = call.input(1);
  call.give(gather(x, nonzero_positions(slice(condition, 0, 0, std::min(condition.count(), x.dim(axis)))), axis));
}

void reverse_sequence(const Call& call) {
  const Tensor& x = call.input(0);
  const int64_t time_axis = call.int_or("time_axis", 0);
  const int64_t batch_axis = call.int_or("batch_axis", 1);
  const Tensor lengths = call.input(1).reshaped(along_axis(x.dim(batch_axis), batch_axis, x.rank()));
  const Tensor times = iota(along_axis(x.dim(time_axis), time_axis, x.rank()));
  const Tensor mirrored = apply(Op::Sub, apply(Op::Sub, lengths, Tensor::integer(1)), times);
  const Tensor sources = where(apply(Op::Less, times, lengths), mirrored, times);
  call.give(gather_elements(x, expand(sources, x.dims()), time_axis));
}

}  // namespace

Operators indexing_operators() {
  return {
      {"Compress", compress},
      {"Gather", gather_slices},
      {"GatherElements", gather_by_element},
      {"GatherND", gather_by_tuple, "batch axes that differ"},
      {"NonZero", non_zero},
      {"ReverseSequence", reverse_sequence},
      {"Scatter", scatter_by_element},
      {"ScatterElements", scatter_by_element, "a reduction of uint64; a mean of int64"},
      {"ScatterND", scatter_by_tuple, "a reduction of uint64; a mean of int64"},
  };
}

}  // namespace onnxvet::cuda
