// Two elementwise operators that amount to one, or to none.
#include <algorithm>
#include <cfloat>
#include <cmath>

#include "ir/ops/readers.h"
#include "ir/ops/traits.h"
#include "passes/chain/rules.h"
#include "passes/common/broadcasting.h"
#include "passes/common/builders.h"

namespace onnxvet::passes::chain {
namespace {

using ir::DType;

// The bits of precision: of a float's significand, or of an integer's magnitude.
int digits_of(DType type) {
  switch (type) {
    case DType::BFloat16:
      return 8;
    case DType::Float16:
      return 11;
    case DType::Float32:
      return FLT_MANT_DIG;
    case DType::Float64:
      return DBL_MANT_DIG;
    default:
      return ir::bits_of(type) - (ir::is_unsigned(type) ? 0 : 1);
  }
}

bool holds_every_value(DType to, DType from) {
  if (!ir::is_numeric(from) || !ir::is_numeric(to)) return false;
  if (from == to || from == DType::Bool) return true;
  if (to == DType::Bool) return false;
  if (ir::is_float(from)) return ir::is_float(to) && ir::bits_of(to) > ir::bits_of(from);
  return digits_of(to) >= digits_of(from) && (ir::is_unsigned(from) || !ir::is_unsigned(to));
}

// Cast(Cast(x, wider), to)  ->  Cast(x, to)
Rewrite merge_casts(const Match& match) {
  const Value* x = match.value("x");
  const auto between = static_cast<DType>(match.node("inner").int_or("to", 0));
  const auto to = static_cast<DType>(match.root().int_or("to", 0));
  if (!holds_every_value(between, x->dtype())) return decline("the first Cast may lose something");
  if (!ir::is_numeric(to)) return decline("the result depends on the type that it comes from");
  // An integer that does not fit wraps, but a float that does not fit is undefined.
  if (ir::is_float(between) && ir::is_integer(to) && !ir::is_float(x->dtype()) && !holds_every_value(to, x->dtype())) {
    return decline("the result depends on the type that it comes from");
  }
  if (to == x->dtype()) return bypass_root(match, x);
  Patch patch = match.patch();
  return patch.replace(match.root(), patch.add_like(match.root(), {x}));
}

struct Interval {
  double low = -INFINITY;
  double high = INFINITY;

  // With crossed bounds everything becomes the upper one.
  double clamp(double x) const { return std::min(std::max(x, low), high); }
};

// What a Relu, a Clip, or a Min or Max with a constant does to `x`.
std::optional<Interval> interval_of(const Node& node, const Value* x) {
  if (ir::is_any(node, "Min|Max")) {
    const Value* other = node.input(node.input(0) == x ? 1 : 0);
    const ir::Tensor* bound = node.inputs().size() == 2 && other ? other->constant() : nullptr;
    if (!bound || bound->count() != 1 || !ir::is_float(bound->dtype()) || std::isnan(bound->at(0))) return std::nullopt;
    if (!broadcasts_into(*other, *x)) return std::nullopt;
    return node.is("Min") ? Interval{.high = bound->at(0)} : Interval{.low = bound->at(0)};
  }
  const auto bounds = node.input(0) == x ? ir::read_clamp(node) : std::nullopt;
  if (!bounds) return std::nullopt;
  // A Clip's absent bound is the largest finite number, so unlike a Relu it changes infinity.
  const double far = node.is("Relu") ? INFINITY : ir::largest_finite(x->dtype());
  return Interval{bounds->low.value_or(-far), bounds->high.value_or(far)};
}

// Clip(Relu(x), -1, 6)  ->  Clip(x, 0, 6)
// Both steps are monotonic, so the new bounds are what the two make of the infinities.
Rewrite merge_clamps(const Match& match) {
  const Value* x = match.value("x");
  const Node& inner = match.node("inner");
  const auto first = interval_of(inner, x);
  const auto second = interval_of(match.root(), inner.output());
  if (!first || !second || !ir::is_numeric(x->dtype())) return decline("a bound is not one constant number");
  const Interval both{second->clamp(first->clamp(-INFINITY)), second->clamp(first->clamp(INFINITY))};
  if (both.low == first->low && both.high == first->high) return bypass_root(match, inner.output());
  const bool has_clip = inner.is("Clip") || match.root().is("Clip");
  const bool is_common_type =
      x->dtype() == DType::Float32 ? match.opset() >= 6 : x->dtype() == DType::Float64 && match.opset() >= 12;
  if (!has_clip && !is_common_type) return decline("runtimes may lack a Clip of this type");
  const auto stated = [&](double bound, double absent) {
    const bool is_absent = bound == absent || (!ir::is_float(x->dtype()) && std::isinf(bound));
    return is_absent ? std::nullopt : std::optional(bound);
  };
  const double far = ir::largest_finite(x->dtype());
  Patch patch = match.patch();
  return patch.replace(match.root().output(),
                       add_clip(patch, match.opset(), x, {stated(both.low, -far), stated(both.high, far)}));
}

Rewrite cancel(const Match& match) { return bypass_root(match, match.value("x")); }
Rewrite keep_first(const Match& match) { return bypass_root(match, match.value("inner")); }

// Where(Not(c), a, b)  ->  Where(c, b, a)
Rewrite swap_sides(const Match& match) {
  Patch patch = match.patch();
  return patch.replace(match.root().output(),
                       patch.add("Where", {match.value("condition"), match.value("no"), match.value("yes")}));
}

// Not(a < b)  ->  a >= b
Rewrite invert_comparison(const Match& match) {
  const Node& comparison = match.node("comparison");
  const DType type = match.value("a")->dtype();
  if (ir::is_float(type)) return decline("both comparisons are false for NaN");
  if ((type != DType::Int32 && type != DType::Int64) || match.opset() < 12)
    return decline("the opposite may be missing");
  const char* opposite = comparison.is("Less")          ? "GreaterOrEqual"
                         : comparison.is("Greater")     ? "LessOrEqual"
                         : comparison.is("LessOrEqual") ? "Greater"
                                                        : "Less";
  Patch patch = match.patch();
  return patch.replace(match.root().output(), patch.add(opposite, {match.value("a"), match.value("b")}));
}

Rewrite log_softmax(const Match& match) {
  Patch patch = match.patch();
  return patch.replace(match.root().output(),
                       patch.add("LogSoftmax", {match.value("x")}, match.node("softmax").attributes));
}

}  // namespace

void add_elementwise_rules(Rules& rules) {
  rules.push_back({.name = "chain/casts",
                   .summary = "Skips a Cast that loses nothing before another Cast",
                   .patterns = {"Cast(&inner:Cast(x))"},
                   .rewrite = merge_casts});
  rules.push_back({.name = "chain/clips",
                   .summary = "Merges two of Relu, Clip, and Min or Max with a constant",
                   .patterns = {"Relu|Clip|Min|Max(inner:Relu|Clip|Min|Max(x, ...), ...)"},
                   .rewrite = merge_clamps});
  rules.push_back({.name = "chain/cancel",
                   .summary = "Removes two Negs or two Nots in a row",
                   .patterns = {"Neg(&Neg(x))", "Not(&Not(x))"},
                   .rewrite = cancel});
  rules.push_back({.name = "chain/repeat",
                   .summary = "Removes a second Relu, Abs, Sign or rounding",
                   .patterns = {"Relu|Abs(&inner:Relu|Abs(_))", "Sign(&inner:Sign(_))",
                                "Floor|Ceil|Round(&inner:Floor|Ceil|Round(_))"},
                   .rewrite = keep_first});
  rules.push_back({.name = "chain/not-where",
                   .summary = "Swaps the sides of a Where in place of negating its condition",
                   .patterns = {"Where(&Not(condition), yes, no)"},
                   .rewrite = swap_sides});
  rules.push_back({.name = "chain/not-compare",
                   .summary = "Turns a negated comparison of integers into the opposite one",
                   .patterns = {"Not(comparison:Less|Greater|LessOrEqual|GreaterOrEqual(a, b))"},
                   .rewrite = invert_comparison});
  rules.push_back({.name = "chain/log-softmax",
                   .summary = "Turns Softmax and Log into LogSoftmax",
                   .patterns = {"Log(softmax:Softmax(x))"},
                   .rewrite = log_softmax,
                   .computes = true});
}

}  // namespace onnxvet::passes::chain
