#include <algorithm>
#include <cmath>

#include "ir/ops/operands.h"
#include "passes/opset/adapters.h"

// Operators that compute with each element, or with a few.
namespace onnxvet::passes::opset {
namespace {

Value* like(Site& site, const Value* value, double number) { return site.scalar(value->dtype(), number); }

DType unsigned_type(DType type) {
  const int bits = ir::bits_of(type);
  if (bits <= 16) return bits == 8 ? DType::UInt8 : DType::UInt16;
  return bits == 32 ? DType::UInt32 : DType::UInt64;
}

// Older opsets leave open what a shift by the type's width or more gives. Such elements become 0 shifted by 0.
Value* shift_unsigned(Site& site, Value* x, DType type, bool stays_within) {
  Value* amount = site.cast(site.input(1), type);
  if (!stays_within) {
    Value* width = site.scalar(DType::Float32, ir::bits_of(type));
    Value* is_within = site.cast(site.add("Less", {site.cast(amount, DType::Float32), width}), type);
    x = site.add("Mul", {x, is_within});
    amount = site.add("Mul", {amount, is_within});
  }
  return site.add("BitShift", {x, amount}, site.node.attributes);
}

// A signed number is shifted as its bits. To the right a negative one is inverted before and after, which fills in
// ones.
void shift_without_signs(Site& site) {
  const DType type = site.dtype();
  const std::optional<Tensor> amounts = site.known(1);
  const bool stays_within = amounts && std::ranges::all_of(amounts->doubles(), [&](double amount) {
                              return amount >= 0 && amount < ir::bits_of(type);
                            });
  if (ir::is_unsigned(type) && stays_within) return;
  const DType bits = unsigned_type(type);
  const auto shifted = [&](Value* x) {
    return site.cast(shift_unsigned(site, site.cast(x, bits), bits, stays_within), type);
  };
  Value* x = site.input(0);
  if (type == bits || site.node.string_or("direction", "") == "LEFT") return site.replace({shifted(x)});
  Value* is_negative = site.cast(site.add("Less", {x, site.scalar(type, 0)}), type);
  Value* sign = site.add("Sub", {site.scalar(type, 1), site.add("Add", {is_negative, is_negative})});
  const auto inverted = [&](Value* value) { return site.add("Sub", {site.add("Mul", {value, sign}), is_negative}); };
  site.replace({inverted(shifted(inverted(x)))});
}

// The truncated remainder, plus the divisor where their signs differ. A zero has the divisor's sign too.
void mod_without_floored_floats(Site& site) {
  if (site.node.int_or("fmod", 0) != 0 || !ir::is_float(site.dtype())) return;
  const DType type = site.dtype() == DType::Float64 ? DType::Float64 : DType::Float32;
  Value* divisor = site.cast(site.input(1), type);
  Value* rest = site.add("Mod", {site.cast(site.input(0), type), divisor}, {{"fmod", int64_t{1}}});
  Value* zero = site.scalar(type, 0);
  Value* sign = site.add("Sign", {divisor});
  Value* toward_divisor = site.add("Mul", {rest, sign});
  Value* size = site.add("Where", {site.add("Less", {toward_divisor, zero}), site.add("Add", {rest, divisor}), rest});
  site.replace({site.cast(site.add("Mul", {site.add("Abs", {size}), sign}), site.dtype())});
}

void celu_without_double(Site& site) {
  if (site.input(0)->dtype() == DType::Float64) expand(site);
}

// The coefficients of opset 17.
constexpr float kOldHammingAlpha = 25.0F / 46;
constexpr float kOldHammingBeta = 21.0F / 46;

void hamming_keep_coefficients(Site& site) {
  site.node.set_attribute("alpha", kOldHammingAlpha);
  site.node.set_attribute("beta", kOldHammingBeta);
}

void hamming_with_old_coefficients(Site& site) {
  if (site.node.float_or("alpha", 0) != kOldHammingAlpha || site.node.float_or("beta", 0) != kOldHammingBeta)
    return expand(site);
  site.node.remove_attribute("alpha");
  site.node.remove_attribute("beta");
}

// The sum of each element and its updates, over their number. Integers round down.
void scatter_without_mean(Site& site) {
  if (site.node.string_or("reduction", "none") != "mean") return;
  const DType type = site.dtype();
  if (!ir::is_float(type) && ir::bits_of(type) == 64)
    refuse("the sum for its mean of {} could overflow", name_of(type));
  DType wide = DType::Int64;
  if (ir::is_float(type)) wide = type == DType::Float64 ? type : DType::Float32;
  site.node.set_attribute("reduction", std::string("add"));
  const auto total = [&](Value* data, Value* updates) {
    const Values inputs{data, site.input(ir::Scatter::kIndices), updates};
    return site.add_node(site.opset, site.node.op, inputs, site.node.attributes).output();
  };
  const auto ones_like = [&](size_t input) {
    return site.add("ConstantOfShape", {site.add("Shape", {site.input(input)})},
                    {{"value", Tensor::filled(wide, {1}, 1)}});
  };
  Value* sums = total(site.cast(site.input(0), wide), site.cast(site.input(ir::Scatter::kUpdates), wide));
  Value* counts = total(ones_like(0), ones_like(ir::Scatter::kUpdates));
  if (!ir::is_float(type)) sums = site.add("Sub", {sums, site.add("Mod", {sums, counts})});
  site.replace({site.cast(site.add("Div", {sums, counts}), type)});
}

// coefficients[0] + x * (coefficients[1] + x * ...)
Value* polynomial(Site& site, Value* x, DType type, const std::vector<double>& coefficients) {
  Value* sum = site.scalar(type, coefficients.back());
  for (size_t i = coefficients.size() - 1; i-- > 0;) {
    sum = site.add("Add", {site.add("Mul", {sum, x}), site.scalar(type, coefficients[i])});
  }
  return sum;
}

// The input in float32 or wider.
Value* widened(Site& site) {
  return site.cast(site.input(0), site.dtype() == DType::Float64 ? DType::Float64 : DType::Float32);
}

// Near 0 the plain formula cancels, so a series takes over below a quarter.
void replace_by_series_near_zero(Site& site, Value* x, Value* series_over_x, Value* plain) {
  Value* is_near = site.add("Less", {site.add("Abs", {x}), like(site, x, 0.25)});
  site.replace({site.cast(site.add("Where", {is_near, site.add("Mul", {x, series_over_x}), plain}), site.dtype())});
}

}  // namespace

// x * (1 + x/2! + x^2/3! + ...)
void expand_expm1(Site& site) {
  Value* x = widened(site);
  std::vector<double> terms(x->dtype() == DType::Float64 ? 12 : 6, 1);
  for (size_t i = 1; i < terms.size(); ++i) terms[i] = terms[i - 1] / static_cast<double>(i + 1);
  replace_by_series_near_zero(site, x, polynomial(site, x, x->dtype(), terms),
                              site.add("Sub", {site.add("Exp", {x}), like(site, x, 1)}));
}

// 2 * atanh(s) = 2s * (1 + s^2/3 + s^4/5 + ...), for s = x / (2 + x)
void expand_log1p(Site& site) {
  Value* x = widened(site);
  std::vector<double> terms(x->dtype() == DType::Float64 ? 9 : 4);
  for (size_t i = 0; i < terms.size(); ++i) terms[i] = 2 / static_cast<double>((2 * i) + 1);
  Value* divisor = site.add("Add", {x, like(site, x, 2)});
  Value* s = site.add("Div", {x, divisor});
  Value* series = site.add("Div", {polynomial(site, site.add("Mul", {s, s}), x->dtype(), terms), divisor});
  replace_by_series_near_zero(site, x, series, site.add("Log", {site.add("Add", {x, like(site, x, 1)})}));
}

void add_arithmetic_changes(Changes& changes) {
  changes.insert(changes.end(), {
                                    {"BitShift", 28, nullptr, shift_without_signs},
                                    {"Celu", 28, nullptr, celu_without_double},
                                    {"Mod", 28, nullptr, mod_without_floored_floats},
                                    // They no longer take integers.
                                    {"ReduceLogSum|ReduceLogSumExp", 28, fit_types, nullptr},
                                    {"HammingWindow", 29, hamming_keep_coefficients, hamming_with_old_coefficients},
                                    {"ScatterElements|ScatterND", 29, nullptr, scatter_without_mean},
                                });
}

}  // namespace onnxvet::passes::opset
