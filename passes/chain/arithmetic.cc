// Two steps of arithmetic with constants.
#include <algorithm>
#include <cmath>

#include "ir/ops/traits.h"
#include "passes/chain/rules.h"
#include "passes/common/checked.h"
#include "passes/common/guards.h"
#include "passes/common/tensor_layout.h"
#include "passes/common/tensor_math.h"
#include "target/spec.h"

namespace onnxvet::passes::chain {
namespace {

using ir::DType;
using ir::Tensor;

// A sum may lose this share of its smaller part, and the parts may be the inverse of this times larger than it.
constexpr double kTolerance = 1.0 / 1024;
// Factors within this range, or its inverse, neither overflow nor underflow on the way.
constexpr double kLargestFactor = 0x1p32;
constexpr size_t kLargestSharedConstant = 4096;

// Whether the two broadcast to no more elements than the larger has.
bool fit_together(const Tensor& a, const Tensor& b) {
  const auto dims = broadcast_dims(a.dims(), b.dims());
  return dims && ir::element_count(*dims) == std::max(a.count(), b.count());
}

// Whether the constants of (x op a) op b are floats, if one constant can stand for the two.
Checked<bool> check_operands(const Match& match) {
  const Tensor& a = match.tensor("a");
  const Tensor& b = match.tensor("b");
  const Node& root = match.root();
  if (!ir::is_elementwise(root) || !ir::is_elementwise(match.node("inner")) || a.dtype() != b.dtype())
    return Unfit{"the operands do not fit"};
  const bool is_float = a.dtype() == DType::Float32 || a.dtype() == DType::Float64;
  if (!is_float && !ir::is_integer(a.dtype())) return Unfit{"half precision rounds too coarsely"};
  if (!fit_together(a, b)) return Unfit{"the merged constant would be larger"};
  const Value* larger = match.value(a.count() > b.count() ? "a" : "b");
  if (larger->constant()->bytes().size() > kLargestSharedConstant && !larger->sole_user())
    return Unfit{"a large constant is shared"};
  return is_float;
}

Tensor negated(const Tensor& tensor) { return combine(Arithmetic::Sub, Tensor::scalar(tensor.dtype(), 0), tensor); }

// Whether the rounded sum still holds each `b`, and has not cancelled to a sliver of its `a`.
bool is_faithful_sum(const Tensor& a, const Tensor& b, const Tensor& sum) {
  const Tensor first = broadcast_to(a, sum.dims());
  const Tensor second = broadcast_to(b, sum.dims());
  if (sum.count() == 0) return true;
  if (!all_finite(sum)) return false;
  // Among many channels a few cancel by chance, which is harmless beside the others.
  std::vector<double> sizes = sum.doubles();
  for (double& size : sizes) size = std::abs(size);
  const auto median = sizes.begin() + ((sum.count() - 1) / 2);
  std::nth_element(sizes.begin(), median, sizes.end());
  for (int64_t i = 0; i < sum.count(); ++i) {
    const bool keeps_second = std::abs(sum.at(i) - first.at(i) - second.at(i)) <= kTolerance * std::abs(second.at(i));
    const bool keeps_magnitude = std::max(std::abs(sum.at(i)), *median) >= kTolerance * std::abs(first.at(i));
    if (!keeps_second || !keeps_magnitude) return false;
  }
  return true;
}

// (x + a) + b  ->  x + (a + b), and likewise with Sub on either side
Rewrite merge_shifts(const Match& match) {
  const auto is_float = check_operands(match);
  if (!is_float) return is_float.declined();
  const Node& inner = match.node("inner");
  const Node& outer = match.root();
  const Value* x = match.value("x");
  // Each step is ±input ± constant.
  const bool inner_flips = inner.is("Sub") && inner.input(1) == x;
  const bool outer_flips = outer.is("Sub") && outer.input(1) == inner.output();
  const Tensor a = (inner.is("Sub") && !inner_flips) != outer_flips ? negated(match.tensor("a")) : match.tensor("a");
  const Tensor b = outer.is("Sub") && !outer_flips ? negated(match.tensor("b")) : match.tensor("b");
  const Tensor sum = combine(Arithmetic::Add, a, b);
  if (*is_float && !is_faithful_sum(a, b, sum)) return decline("one constant would cancel or swallow the other");
  Patch patch = match.patch();
  const Value* constant = patch.constant(sum);
  return patch.replace(outer.output(),
                       inner_flips != outer_flips ? patch.add("Sub", {constant, x}) : patch.add("Add", {x, constant}));
}

// The constant of a Mul may hold zeros, as a mask does.
bool is_moderate_factor(const Tensor& tensor, const Node& node) {
  const bool may_be_zero = node.is("Mul");
  return all_of(tensor, [&](double x) {
    return (may_be_zero && x == 0) || (std::abs(x) <= kLargestFactor && std::abs(x) >= 1 / kLargestFactor);
  });
}

bool has_moderate_factors(const Match& match) {
  return is_moderate_factor(match.tensor("a"), match.node("inner")) &&
         is_moderate_factor(match.tensor("b"), match.root());
}

// (x * a) * b  ->  x * (a * b), and likewise with Div
Rewrite merge_scales(const Match& match) {
  const auto is_float = check_operands(match);
  if (!is_float) return is_float.declined();
  const Tensor& a = match.tensor("a");
  const Tensor& b = match.tensor("b");
  const Value* x = match.value("x");
  if (x->produced_by("Mul") && match.target().load_time_fusions.end_by_scaling(*x))
    return decline(target::kFusedAtLoad);
  const bool inner_divides = match.node("inner").is("Div");
  const bool outer_divides = match.root().is("Div");
  if (!*is_float && (inner_divides || outer_divides)) return decline("integer division truncates");
  if (*is_float && !has_moderate_factors(match)) return decline("a factor is tiny or huge, or a divisor is zero");
  const Tensor factor = inner_divides == outer_divides ? combine(Arithmetic::Mul, a, b)
                        : inner_divides                ? combine(Arithmetic::Div, b, a)
                                                       : combine(Arithmetic::Div, a, b);
  Patch patch = match.patch();
  return patch.replace(match.root().output(),
                       patch.add(inner_divides && outer_divides ? "Div" : "Mul", {x, patch.constant(factor)}));
}

bool holds_powers_of_two(const Tensor& tensor) {
  return ir::is_float(tensor.dtype()) && all_of(tensor, [](double x) {
           int exponent = 0;
           return std::abs(std::frexp(x, &exponent)) == 0.5;
         });
}

// A power of two changes no digit, so long as the other step's Div does not become a Mul by its reciprocal.
Rewrite merge_scales_unless_rounded(const Match& match) {
  const bool inner_divides = match.node("inner").is("Div");
  const bool outer_divides = match.root().is("Div");
  const bool is_exact = (holds_powers_of_two(match.tensor("a")) && (inner_divides || !outer_divides)) ||
                        (holds_powers_of_two(match.tensor("b")) && (outer_divides || !inner_divides));
  return is_exact ? merge_scales(match) : unless_rounded(merge_scales)(match);
}

// (x * a + shift) * b  ->  x * (a * b) + shift * b
Rewrite merge_scales_around_shift(const Match& match) {
  const auto is_float = check_operands(match);
  if (!is_float) return is_float.declined();
  const Tensor& a = match.tensor("a");
  const Tensor& b = match.tensor("b");
  const Tensor& shift = match.tensor("shift");
  if (!*is_float || !ir::is_elementwise(match.node("sum")) || shift.dtype() != b.dtype())
    return decline("it is not about floats");
  if (!fit_together(shift, b) || shift.bytes().size() > kLargestSharedConstant)
    return decline("the shift would take more room");
  if (!has_moderate_factors(match)) return decline("a factor is tiny or huge, or a divisor is zero");
  const Arithmetic operation = match.root().is("Div") ? Arithmetic::Div : Arithmetic::Mul;
  const Tensor scaled_shift = combine(operation, shift, b);
  if (!all_finite(scaled_shift)) return decline("the shift would overflow");
  Patch patch = match.patch();
  const Value* scaled = patch.add("Mul", {match.value("x"), patch.constant(combine(operation, a, b))});
  return patch.replace(match.root().output(), patch.add(match.node("sum").op, {scaled, patch.constant(scaled_shift)}));
}

}  // namespace

// After recognition, which needs the constants of a Gelu or a normalization as they were exported.
void add_arithmetic_rules(Rules& rules) {
  rules.push_back({.name = "chain/adds",
                   .summary = "Merges two additions or subtractions of constants",
                   .phase = Phase::Fuse,
                   .patterns = {"Add|Sub(inner:Add|Sub(x, #a), #b)", "Add|Sub(inner:Sub(#a, x), #b)",
                                "Sub(#b, inner:Add|Sub(x, #a))", "Sub(#b, inner:Sub(#a, x))"},
                   .rewrite = unless_rounded(merge_shifts),
                   .computes = true});
  rules.push_back({.name = "chain/muls",
                   .summary = "Merges two multiplications or divisions by constants",
                   .phase = Phase::Fuse,
                   .patterns = {"Mul|Div(inner:Mul|Div(x, #a), #b)"},
                   .rewrite = merge_scales_unless_rounded,
                   .computes = true});
  rules.push_back({.name = "chain/mul-add-mul",
                   .summary = "Merges two multiplications by constants across the addition of one",
                   .phase = Phase::Fuse,
                   .patterns = {"Mul|Div(sum:Add|Sub(inner:Mul(x, #a), #shift), #b)"},
                   .rewrite = unless_rounded(merge_scales_around_shift),
                   .computes = true});
}

}  // namespace onnxvet::passes::chain
