#include <cmath>
#include <numbers>

#include "ir/graph.h"
#include "runtime/cuda/kernels/movement.h"
#include "runtime/cuda/ops/registry.h"

namespace onnxvet::cuda {
namespace {

void shape(const Call& call) {
  const Tensor& x = call.input(0);
  const auto bound = [&](int64_t axis) { return std::clamp<int64_t>(axis < 0 ? axis + x.rank() : axis, 0, x.rank()); };
  call.give(Tensor::list(part(x.dims(), bound(call.int_or("start", 0)), bound(call.int_or("end", x.rank())))));
}

void reshape(const Call& call) {
  const Tensor& x = call.input(0);
  Dims dims = call.ints_from("shape", 1);
  for (int64_t axis = 0; axis < std::ssize(dims); ++axis) {
    if (dims[axis] == 0 && !call.flag("allowzero")) dims[axis] = x.dim(axis);
  }
  if (const auto open = std::ranges::find(dims, -1); open != dims.end()) {
    *open = 1;
    // Beside a dimension of 0 any size would do. ONNX Runtime then divides the sizes that are not 0.
    const auto filled = [](Dims sizes) { return std::erase(sizes, 0), product(sizes); };
    *open = product(dims) > 0 ? x.count() / product(dims) : filled(x.dims()) / filled(dims);
  }
  call.give(x.reshaped(dims));
}

void flatten(const Call& call) {
  const Tensor& x = call.input(0);
  int64_t axis = call.int_or("axis", 1);
  if (axis != x.rank()) axis = resolve_axis(axis, x.rank());
  call.give(x.reshaped({product(x.dims(), 0, axis), product(x.dims(), axis)}));
}

void squeeze(const Call& call) {
  const Tensor& x = call.input(0);
  const Dims axes = resolve_axes(call.ints_from("axes", 1), x.rank());
  Dims dims;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const bool goes = axes.empty() ? x.dim(axis) == 1 : std::ranges::count(axes, axis) > 0;
    require(!goes || x.dim(axis) == 1, "an axis to squeeze is not of size 1");
    if (!goes) dims.push_back(x.dim(axis));
  }
  call.give(x.reshaped(dims));
}

void unsqueeze(const Call& call) {
  const Tensor& x = call.input(0);
  Dims axes = call.ints_from("axes", 1);
  axes = resolve_axes(axes, x.rank() + std::ssize(axes));
  std::ranges::sort(axes);
  require(std::ranges::adjacent_find(axes) == axes.end(), "an axis is repeated");
  Dims dims = x.dims();
  for (const int64_t axis : axes) dims.insert(dims.begin() + axis, 1);
  call.give(x.reshaped(dims));
}

void constant_of_shape(const Call& call) {
  const auto* value = call.node().attribute<ir::Tensor>("value");
  call.give(expand(value ? Tensor::constant(*value).reshaped({}) : Tensor::real(0), call.input(0).ints()));
}

int64_t range_length(const Tensor& start, const Tensor& limit, const Tensor& delta) {
  require(delta.only_double() != 0, "the step is 0");
  const double distance = ir::is_float(start.dtype())
                              ? limit.only_double() - start.only_double()
                              : static_cast<double>(static_cast<long double>(limit.only_int()) - start.only_int());
  const double length = std::ceil(distance / delta.only_double());
  require(length < 0x1p62, "the range has no end");
  // Releases of ONNX Runtime disagree on whether the distance is rounded to float.
  support_only(
      start.dtype() != DType::Float32 || length == std::ceil(static_cast<float>(distance) / delta.only_double()),
      "an end within rounding of a step");
  return length > 0 ? static_cast<int64_t>(length) : 0;
}

void range(const Call& call) {
  const Tensor start = widen(call.input(0).reshaped({}));
  const Tensor delta = call.input(2).reshaped({});
  const Tensor steps = cast(iota({range_length(start, call.input(1), delta)}), start.dtype());
  call.give(cast(apply(Op::Add, apply(Op::Mul, steps, delta), start), call.input(0).dtype()));
}

// column - row, for each element of a matrix.
Tensor diagonal_numbers(const Tensor& x) { return apply(Op::Sub, iota({x.dim(-1)}), iota({x.dim(-2), 1})); }

void eye_like(const Call& call) {
  const Tensor ones = apply(Op::Equal, diagonal_numbers(call.input(0)), Tensor::integer(call.int_or("k", 0)));
  call.give(cast(ones, call.dtype_or("dtype", call.input(0).dtype())));
}

void trilu(const Call& call) {
  const Tensor& x = call.input(0);
  const Tensor k = call.has(1) ? call.input(1).reshaped({}) : Tensor::integer(0);
  const Tensor diagonals = diagonal_numbers(x);
  const Tensor kept =
      call.flag("upper", true) ? apply(Op::LessOrEqual, k, diagonals) : apply(Op::LessOrEqual, diagonals, k);
  call.give(where(kept, x, Tensor::integer(0, x.dtype())));
}

void one_hot(const Call& call) {
  const Tensor& indices = call.input(0);
  const int64_t depth = call.input(1).only_int();
  const Tensor values = call.input(2).reshaped({2});
  const int64_t axis = resolve_axis(call.int_or("axis", -1), indices.rank() + 1);
  Dims dims = indices.dims();
  dims.insert(dims.begin() + axis, 1);
  const Tensor chosen = cast(indices, DType::Int64).reshaped(dims);
  const Tensor classes = iota(along_axis(depth, axis, chosen.rank()));
  const Tensor from_back = apply(Op::Sub, classes, Tensor::integer(depth));
  const Tensor hot = apply(Op::BitOr, apply(Op::Equal, chosen, classes), apply(Op::Equal, chosen, from_back));
  call.give(where(hot, slice(values, 0, 1, 1), slice(values, 0, 0, 1)));
}

// constant - first * cos(angle) + second * cos(2 * angle), for an angle that makes one turn.
void cosine_window(const Call& call, double constant, double first, double second = 0) {
  const int64_t size = call.input(0).only_int();
  const auto real = [](double number) { return Tensor::real(number, DType::Float64); };
  const double step = 2 * std::numbers::pi / static_cast<double>(call.flag("periodic", true) ? size : size - 1);
  const Tensor positions = cast(iota({size}), DType::Float64);
  const auto wave = [&](double turns, double height) {
    return apply(Op::Mul, apply(Op::Cos, apply(Op::Mul, positions, real(turns * step))), real(height));
  };
  call.give(cast(plus(plus(wave(1, -first), wave(2, second)), real(constant)),
                 call.dtype_or("output_datatype", DType::Float32)));
}

void hamming_window(const Call& call) {
  if (call.opset() < 29) return cosine_window(call, 25.0 / 46, 21.0 / 46);
  cosine_window(call, call.float_or("alpha", 0.54F), call.float_or("beta", 0.46F));
}

}  // namespace

Operators shape_operators() {
  return {
      {"BlackmanWindow", [](const Call& call) { cosine_window(call, 0.42, 0.5, 0.08); }},
      {"Constant", [](const Call&) { throw_unsupported("strings or a sparse value"); }, "strings, sparse values"},
      {"ConstantOfShape", constant_of_shape},
      {"EyeLike", eye_like},
      {"Flatten", flatten},
      {"HammingWindow", hamming_window},
      {"HannWindow", [](const Call& call) { cosine_window(call, 0.5, 0.5); }},
      {"Identity", [](const Call& call) { call.give(call.value(0)); }},
      {"OneHot", one_hot},
      {"Range", range, "an end within rounding of a step"},
      {"Reshape", reshape},
      {"Shape", shape},
      {"Size", [](const Call& call) { call.give(Tensor::integer(call.input(0).count())); }},
      {"Squeeze", squeeze},
      {"Trilu", trilu},
      {"Unsqueeze", unsqueeze},
  };
}

}  // namespace onnxvet::cuda
