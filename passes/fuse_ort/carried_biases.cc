// The CUDA provider adds a product's bias in a pass of its own. A weight can carry the bias instead, where a part of
// the product's input is known to be constant.
#include <algorithm>
#include <numeric>

#include "ir/ops/operands.h"
#include "ir/ops/readers.h"
#include "passes/common/dense.h"
#include "passes/common/guards.h"
#include "passes/common/weights.h"
#include "passes/fuse_ort/common.h"
#include "target/spec.h"

namespace onnxvet::passes::fuse_ort {
namespace {

using ir::Tensor;

constexpr const char* kMisfitWeight = "a weight does not fit the normalization";

Checked<Dense> read_own_product(const Match& m, const Node& node) {
  if (!m.target().on_gpu) return Unfit{"only the GPU gains from it"};
  if (auto why = why_no_kernel(m)) return Unfit{*why};
  const auto dense = read_dense(node);
  if (dense && too_costly_to_copy(*dense->weight, m.context())) return Unfit{kSharedWeight};
  return dense;
}

// The weight that makes (n * gain + shift) @ weight + bias of n + 1, for any n whose features sum to 0. Such an n does
// not see a number that is added to a whole column, so each column is moved until its sum is the bias.
std::vector<double> weight_with_bias(const Dense& dense, const std::vector<double>& gain,
                                     const std::vector<double>& shift, std::vector<double> missing) {
  std::vector<double> weight = dense.weight->constant()->doubles();
  const size_t columns = missing.size();
  for (size_t row = 0; row < gain.size(); ++row) {
    for (size_t column = 0; column < columns; ++column) {
      double& element = weight[(row * columns) + column];
      missing[column] += (shift[row] - gain[row]) * element;
      element *= gain[row];
    }
  }
  for (size_t row = 0; row < gain.size(); ++row) {
    for (size_t column = 0; column < columns; ++column)
      weight[(row * columns) + column] += missing[column] / static_cast<double>(gain.size());
  }
  return weight;
}

// All that read `features`, if each is a MatMul with a weight of its own.
std::optional<std::vector<Dense>> read_products_of(const Match& m, const Value& features) {
  constexpr size_t kMostReaders = 3;
  if (features.is_output() || features.uses().size() > kMostReaders) return std::nullopt;
  std::vector<Dense> products;
  for (const ir::Use& use : features.uses()) {
    if (!use.node->is("MatMul") || use.index != 0 || &use.node->graph() != &features.graph()) return std::nullopt;
    const auto dense = read_own_product(m, *use.node);
    if (!dense) return std::nullopt;
    products.push_back(*dense);
  }
  return products;
}

double squared_length(const std::vector<double>& values) {
  return std::inner_product(values.begin(), values.end(), values.begin(), 0.0);
}

// A larger one would magnify the rounding of the features. It is the product of each share with each bias.
bool is_small_change(const std::vector<double>& weight, const std::vector<double>& shares,
                     const std::vector<double>& bias) {
  constexpr double kMostSquaredChange = 2;
  constexpr double kMostInOneColumn = 64;
  std::vector<double> columns(bias.size());
  for (size_t i = 0; i < weight.size(); ++i) columns[i % bias.size()] += weight[i] * weight[i];
  const double spread = squared_length(shares);
  const auto fits = [&](double term, double column) { return spread * term * term <= kMostInOneColumn * column; };
  return spread * squared_length(bias) <= kMostSquaredChange * squared_length(weight) &&
         std::ranges::equal(bias, columns, fits);
}

// Leaves the normalization as it is, for one that a residual reads too. Its features, each over its gain, always have
// the same sum: that of the shifts over the gains. So a share of the bias in each row of the weight adds up to it.
Rewrite carry_on_shift(const Match& m, const std::vector<double>& gain, const std::vector<double>& shift) {
  const auto dense = read_own_product(m, m.node("product"));
  if (!dense) return dense.declined();
  if (dense->inputs != std::ssize(gain)) return decline(kMisfitWeight);
  const double level = std::inner_product(shift.begin(), shift.end(), gain.begin(), 0.0, std::plus(), std::divides());
  std::vector<double> shares = gain;
  for (double& share : shares) share = 1 / (share * level);
  const std::vector<double> bias = m.tensor("bias").doubles();
  std::vector<double> weight = dense->weight->constant()->doubles();
  if (!is_small_change(weight, shares, bias))
    return decline("the normalization has other readers, and its shift is too small to carry the bias");
  for (size_t i = 0; i < weight.size(); ++i) weight[i] += shares[i / bias.size()] * bias[i % bias.size()];
  const auto carrier = finite_tensor(dense->dtype(), {dense->inputs, dense->outputs}, weight);
  if (!carrier) return carrier.declined();
  Patch patch = m.patch();
  return patch.replace(m.value("sum"), patch.add("MatMul", {m.value("norm"), patch.constant(*carrier)}));
}

bool cuts_for_a_gate(const Node& node) {
  const auto is_factor = [](const Value* part) { return part && part->sole_user() && part->sole_user()->is("Mul"); };
  return node.is("Split") && node.outputs().size() == 2 && std::ranges::any_of(node.outputs(), is_factor);
}

Rewrite carry_behind_norm(const Match& m) {
  const Node& norm = m.node("norm");
  const Value& features = *norm.output();
  if (&features.graph() != &m.root().graph()) return decline("the normalization lies in another graph");
  // Its halves get a product each first, and BiasGelu is faster than Gelu.
  if (cuts_for_a_gate(m.root())) return decline("it is a gated activation");
  const bool has_skip = !norm.is("LayerNormalization");
  const size_t gain_at = has_skip ? ir::SkipNormalization::kGain : ir::Normalization::kGain;
  const size_t shift_at = has_skip ? ir::SkipNormalization::kShift : ir::Normalization::kBias;
  const Value* gain = norm.input(gain_at);
  const Value* shift = norm.input(shift_at);
  if (!is_bias_of(gain, features) || (shift && !is_bias_of(shift, features)) ||
      !is_bias_of(m.value("bias"), *m.value("product")) ||
      (!has_skip && ir::read_axis(norm, -1) != features.rank().value_or(0) - 1)) {
    return decline("it is no plain normalization of the last axis, or no plain bias");
  }
  const int64_t width = gain->constant()->count();
  const std::vector<double> shifts = shift ? shift->constant()->doubles() : std::vector<double>(width);
  const auto products = read_products_of(m, features);
  if (!products) return carry_on_shift(m, gain->constant()->doubles(), shifts);

  Patch patch = m.patch();
  patch.assume("The rows that a normalization reads vary by more than its epsilon. Flatter ones lose digits");
  Inputs inputs(norm.inputs().begin(), norm.inputs().end());
  inputs.resize(std::max(inputs.size(), shift_at + 1));
  inputs[gain_at] = inputs[shift_at] = patch.constant(Tensor::filled(gain->dtype(), {width}, 1));
  const Node& plain = patch.add_like(norm, inputs);
  for (const Value* other : norm.outputs().subspan(1)) {
    if (other && other->is_used()) patch.replace(other, plain.output(other->index()));
  }
  for (const Dense& dense : *products) {
    if (dense.inputs != width) return decline(kMisfitWeight);
    const bool is_biased = dense.node == &m.node("product");
    const std::vector<double> bias = is_biased ? m.tensor("bias").doubles() : std::vector<double>(dense.outputs);
    const auto weight = finite_tensor(dense.dtype(), {width, dense.outputs},
                                      weight_with_bias(dense, gain->constant()->doubles(), shifts, bias));
    if (!weight) return weight.declined();
    patch.replace(is_biased ? m.value("sum") : dense.node->output(),
                  patch.add("MatMul", {plain.output(), patch.constant(*weight)}));
  }
  return patch;
}

Rewrite carry_in_hidden_unit(const Match& m) {
  constexpr double kLevel = 8;    // which either Gelu leaves as it is
  constexpr int64_t kUnits = 32;  // one would do, but cuBLAS is slow at odd widths
  const auto up = read_own_product(m, m.node("up"));
  if (!up) return up.declined();
  const auto down = read_own_product(m, m.node("down"));
  if (!down) return down.declined();
  if (!is_bias_of(m.value("first"), *m.value("up")) || !is_bias_of(m.value("second"), *m.value("down")) ||
      up->outputs != down->inputs) {
    return decline("a bias is no vector along the last axis");
  }
  const HiddenLayer wider =
      with_constant_unit({m.tensor("w"), m.tensor("first"), m.tensor("v")}, m.tensor("second"), kLevel, kUnits);
  Patch patch = m.patch();
  const Value* hidden = patch.add("MatMul", {m.value("x"), patch.constant(wider.first)});
  const Value* active = patch.add_like(m.node("gelu"), {hidden, patch.constant(wider.bias)}).output();
  return patch.replace(m.root().output(), patch.add("MatMul", {active, patch.constant(wider.second)}));
}

}  // namespace

void add_carried_bias_rules(Rules& rules) {
  const std::string sum =
      "sum:Add(product:MatMul(norm:&LayerNormalization|com.microsoft.SkipLayerNormalization(...), #w), #bias)";
  // Any other reader can take the bias itself.
  add_rule(
      rules, "fuse-ort/bias-behind-norm", "Fold the bias of a MatMul behind a LayerNormalization into its weight",
      {"Relu|Split|com.microsoft.QuickGelu|com.microsoft.MultiHeadAttention(" + sum + ", ...)", "Mul(" + sum + ", _)"},
      unless_rounded(carry_behind_norm));
  rules.back().on_by_default = false;
  add_rule(rules, "fuse-ort/bias-as-hidden-unit", "Give a Gelu's layer a constant unit in place of the bias behind it",
           {"Add(down:MatMul(gelu:com.microsoft.BiasGelu|com.microsoft.FastGelu(up:MatMul(x, #w), #first), #v), "
            "#second)"},
           carry_in_hidden_unit);
  // It waits for the normalizations, which take such a bias for free.
  rules.back().phase = Phase::Half;
  rules.back().on_by_default = false;
}

}  // namespace onnxvet::passes::fuse_ort
