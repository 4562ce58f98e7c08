// Two steps of arithmetic with constants.
#include <algorithm>
#include <cmath>

#include "passes/chain/rules.h"
#include "passes/common/broadcasting.h"
#include "passes/common/checked.h"
#include "passes/common/node_kinds.h"
#include "passes/common/tensor_layout.h"
#include "passes/common/tensor_math.h"

namespace onnxvet::passes::chain {
namespace {

using ir::DType;
using ir::Tensor;

// A sum may lose this share of its smaller part, and the parts may be the inverse of this times larger than it.
constexpr double kTolerance = 1.0 / 1024;
// Factors within this range, or its inverse, neither overflow nor underflow on the way.
constexpr double kLargestFactor = 0x1p32;
constexpr size_t kLargestSharedConstant = 4096;

// The two constants of (x op a) op b, if one constant can stand for them.
Checked<bool> check_operands(const Match& match) {
  const Tensor& a = match.tensor("a");
  const Tensor& b = match.tensor("b");
  const Node& root = match.root();
  if (!is_elementwise(root) || !is_elementwise(match.node("inner")) || a.dtype() != b.dtype())
    return Unfit{"the operands do not fit"};
  const bool is_float = a.dtype() == DType::Float32 || a.dtype() == DType::Float64;
  if (!is_float && !ir::is_integer(a.dtype())) return Unfit{"half precision rounds too coarsely"};
  const auto dims = broadcast_dims(a.dims(), b.dims());
  if (!dims || ir::element_count(*dims) != std::max(a.count(), b.count()))
    return Unfit{"the merged constant would be larger"};
  const Value* larger = match.value(a.count() > b.count() ? "a" : "b");
  if (larger->constant()->bytes().size() > kLargestSharedConstant && !larger->sole_user())
    return Unfit{"a large constant is shared"};
  const auto rounds = [](const ir::Use& use) { return is_any(*use.node, {"Floor", "Ceil", "Round", "Cast", "Equal"}); };
  if (is_float && std::any_of(root.output()->uses().begin(), root.output()->uses().end(), rounds)) {
    return Unfit{"a reader would magnify the last digit"};
  }
  return is_float;
}

Tensor negated(const Tensor& tensor) { return combine(Arithmetic::Sub, Tensor::scalar(tensor.dtype(), 0), tensor); }

bool is_faithful_sum(const Tensor& a, const Tensor& b, const Tensor& sum) {
  const Tensor first = broadcast_to(a, sum.dims());
  const Tensor second = broadcast_to(b, sum.dims());
  for (int64_t i = 0; i < sum.count(); ++i) {
    const bool keeps_second = std::abs(sum.at(i) - first.at(i) - second.at(i)) <= kTolerance * std::abs(second.at(i));
    const bool keeps_magnitude = std::abs(sum.at(i)) >= kTolerance * std::abs(first.at(i));
    if (!keeps_second || !keeps_magnitude) return false;
  }
  return true;
}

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

Rewrite merge_scales(const Match& match) {
  const auto is_float = check_operands(match);
  if (!is_float) return is_float.declined();
  const Tensor& a = match.tensor("a");
  const Tensor& b = match.tensor("b");
  const bool inner_divides = match.node("inner").is("Div");
  const bool outer_divides = match.root().is("Div");
  if (!*is_float && (inner_divides || outer_divides)) return decline("integer division truncates");
  const auto is_moderate = [](double x) { return std::abs(x) <= kLargestFactor && std::abs(x) >= 1 / kLargestFactor; };
  if (*is_float && !(all_of(a, is_moderate) && all_of(b, is_moderate)))
    return decline("a factor is zero, tiny or huge");
  const Tensor factor = inner_divides == outer_divides ? combine(Arithmetic::Mul, a, b)
                        : inner_divides                ? combine(Arithmetic::Div, b, a)
                                                       : combine(Arithmetic::Div, a, b);
  Patch patch = match.patch();
  return patch.replace(match.root().output(), patch.add(inner_divides && outer_divides ? "Div" : "Mul",
                                                        {match.value("x"), patch.constant(factor)}));
}

}  // namespace

// After recognition, which needs the constants of a Gelu or a normalization as they were exported.
void add_arithmetic_rules(Rules& rules) {
  rules.push_back({.name = "chain/adds",
                   .summary = "Merges two additions or subtractions of constants",
                   .phase = Phase::Fuse,
                   .patterns = {"Add|Sub(inner:Add|Sub(x, #a), #b)", "Add|Sub(inner:Sub(#a, x), #b)",
                                "Sub(#b, inner:Add|Sub(x, #a))", "Sub(#b, inner:Sub(#a, x))"},
                   .rewrite = merge_shifts,
                   .computes = true});
  rules.push_back({.name = "chain/muls",
                   .summary = "Merges two multiplications or divisions by constants",
                   .phase = Phase::Fuse,
                   .patterns = {"Mul|Div(inner:Mul|Div(x, #a), #b)"},
                   .rewrite = merge_scales,
                   .computes = true});
}

}  // namespace onnxvet::passes::chain
