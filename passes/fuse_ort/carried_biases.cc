// The CUDA provider adds a product's bias in a pass of its own. A weight can carry the bias instead, where a part of
// the product's input is known to be constant.
#include <array>

#include "ir/ops/operands.h"
#include "ir/ops/readers.h"
#include "passes/common/dense.h"
#include "passes/common/guards.h"
#include "passes/common/tensor_layout.h"
#include "passes/common/tensor_math.h"
#include "passes/common/weights.h"
#include "passes/fuse_ort/common.h"
#include "target/spec.h"

namespace onnxvet::passes::fuse_ort {
namespace {

using ir::Tensor;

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

Rewrite carry_behind_norm(const Match& m) {
  const Node& norm = m.node("norm");
  const Value& features = *norm.output();
  const auto dense = read_own_product(m, m.node("product"));
  if (!dense) return dense.declined();
  const bool has_skip = !norm.is("LayerNormalization");
  const size_t gain_at = has_skip ? ir::SkipNormalization::kGain : ir::Normalization::kGain;
  const size_t shift_at = has_skip ? ir::SkipNormalization::kShift : ir::Normalization::kBias;
  const Value* gain = norm.input(gain_at);
  const Value* shift = norm.input(shift_at);
  if (!features.sole_user() || &features.graph() != &m.root().graph())
    return decline("the normalization has other readers");
  if (!is_bias_of(gain, features) || (shift && !is_bias_of(shift, features)) ||
      gain->constant()->count() != dense->inputs || !is_bias_of(m.value("bias"), *dense->node->output()) ||
      (!has_skip && ir::read_axis(norm, -1) != features.rank().value_or(0) - 1)) {
    return decline("it is no plain normalization of the last axis, or no plain bias");
  }
  const std::vector<double> shifts = shift ? shift->constant()->doubles() : std::vector<double>(dense->inputs);
  const auto weight =
      finite_tensor(dense->dtype(), {dense->inputs, dense->outputs},
                    weight_with_bias(*dense, gain->constant()->doubles(), shifts, m.tensor("bias").doubles()));
  if (!weight) return weight.declined();

  Patch patch = m.patch();
  patch.assume("The rows that a normalization reads vary by more than its epsilon. Flatter ones lose digits");
  Inputs inputs(norm.inputs().begin(), norm.inputs().end());
  inputs.resize(std::max(inputs.size(), shift_at + 1));
  inputs[gain_at] = inputs[shift_at] = patch.constant(Tensor::filled(gain->dtype(), {dense->inputs}, 1));
  const Node& plain = patch.add_like(norm, inputs);
  for (const Value* other : norm.outputs().subspan(1)) {
    if (other && other->is_used()) patch.replace(other, plain.output(other->index()));
  }
  return patch.replace(m.value("sum"), patch.add("MatMul", {plain.output(), patch.constant(*weight)}));
}

// A hidden unit with no weights and a large bias is constant, so its row of the second weight is a bias.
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
  const ir::DType type = up->dtype();
  const auto zeros = [&](ir::Ints dims) { return Tensor::filled(type, std::move(dims), 0); };
  const Tensor row = combine(Arithmetic::Div, m.tensor("second"), Tensor::scalar(type, kLevel));
  const std::array up_parts{*up->weight->constant(), zeros({up->inputs, kUnits})};
  const std::array bias_parts{m.tensor("first"), Tensor::filled(type, {1}, kLevel), zeros({kUnits - 1})};
  const std::array down_parts{*down->weight->constant(), row.reshaped({1, down->outputs}),
                              zeros({kUnits - 1, down->outputs})};
  Patch patch = m.patch();
  const Value* hidden = patch.add("MatMul", {m.value("x"), patch.constant(concat(up_parts, 1))});
  const Value* active = patch.add_like(m.node("gelu"), {hidden, patch.constant(concat(bias_parts, 0))}).output();
  return patch.replace(m.root().output(), patch.add("MatMul", {active, patch.constant(concat(down_parts, 0))}));
}

}  // namespace

void add_carried_bias_rules(Rules& rules) {
  // Any other reader can take the bias itself.
  add_rule(rules, "fuse-ort/bias-behind-norm",
           "Fold the bias of the one MatMul behind a LayerNormalization into its weight",
           {"Relu|Split|com.microsoft.QuickGelu(sum:Add(product:MatMul("
            "norm:&LayerNormalization|com.microsoft.SkipLayerNormalization(...), #w), #bias), ...)"},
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
