// A scale or shift behind a normalization goes into its gain and bias.
#include <algorithm>

#include "ir/ops/operands.h"
#include "ir/ops/traits.h"
#include "passes/common/affine.h"
#include "passes/common/broadcasting.h"
#include "passes/common/guards.h"
#include "passes/common/weights.h"
#include "passes/fuse_linear/rules.h"

namespace onnxvet::passes::fuse_linear {
namespace {

// The axes along which the norm's gain varies.
Checked<Channels> channels_of(const Node& norm, int64_t opset) {
  const ir::Ints& sizes = norm.constant_input(ir::Normalization::kGain)->dims();
  const int64_t rank = norm.output()->rank().value_or(0);
  const bool along_last = ir::is_any(norm, "LayerNormalization|RMSNormalization");
  if (norm.is("GroupNormalization") && opset < 21) return Unfit{"the gain is per group at this opset"};
  const int64_t axis = along_last ? rank - std::ssize(sizes) : 1;
  if (sizes.empty() || axis < 0 || axis + std::ssize(sizes) > rank ||
      !std::equal(sizes.begin(), sizes.end(), norm.output()->shape()->begin() + axis)) {
    return Unfit{"the gain is broadcast, or the shape is unknown"};
  }
  return Channels{rank, axis, sizes};
}

// norm(x, gain, bias) * scale + shift  ->  norm(x, gain * scale, bias * scale + shift)
Rewrite fuse_into_norm(const Match& m) {
  const Node& norm = m.node("norm");
  if (reads_dequantized(norm)) return decline(kQuantized);
  if (norm.outputs().size() != 1) return decline("the normalization has other outputs");
  const auto channels = channels_of(norm, m.opset());
  if (!channels) return channels.declined();
  const auto affine = read_affine(m.root(), norm.output(), *channels, m.opset());
  if (!affine) return affine.declined();
  if (affine->shifts() && norm.is("RMSNormalization")) return decline("RMSNormalization has no bias");

  Patch patch = m.patch();
  Inputs inputs(norm.inputs().begin(), norm.inputs().end());
  if (affine->shifts() && inputs.size() < 3) inputs.resize(3);
  const Affine scale{affine->scale, std::vector<double>(affine->scale.size())};
  for (const size_t index : {ir::Normalization::kGain, ir::Normalization::kBias}) {
    if (index == ir::Normalization::kBias && !norm.input(ir::Normalization::kBias) && !affine->shifts()) break;
    const auto old = channel_parameter(norm.input(index), channels->sizes);
    if (!old) return old.declined();
    const auto tensor = finite_tensor(m.tensor("gain").dtype(), channels->sizes,
                                      (index == ir::Normalization::kGain ? scale : *affine).apply(*old));
    if (!tensor) return tensor.declined();
    inputs[index] = patch.constant(*tensor);
  }
  return patch.replace(m.root().output(), patch.add_like(norm, inputs).output());
}

// A gain or a bias that is not constant can only take a place that is still free.
Rewrite adopt_parameter(const Match& m) {
  const Node& norm = m.node("norm");
  const Value* parameter = m.value("parameter");
  if (parameter->constant()) return decline("the operand is constant");
  if (reads_dequantized(norm) || reads_dequantized(m.root())) return decline(kQuantized);
  if (parameter == norm.output() || !same_shape(*parameter, *m.value("gain")) ||
      parameter->dtype() != m.value("gain")->dtype()) {
    return decline("the operand is not of the gain's shape and type");
  }
  const bool scales = m.root().is("Mul");
  const bool is_free = scales ? norm.constant_input(ir::Normalization::kGain) && m.tensor("gain").uniform_value() == 1
                              : norm.is("LayerNormalization");
  if (!is_free || norm.input(ir::Normalization::kBias) || norm.outputs().size() != 1)
    return decline("the normalization has no place for it");
  Patch patch = m.patch();
  const Inputs inputs = scales ? Inputs{norm.input(0), parameter}
                               : Inputs{norm.input(0), norm.input(ir::Normalization::kGain), parameter};
  return patch.replace(m.root().output(), patch.add_like(norm, inputs).output());
}

}  // namespace

void add_norm_rules(Rules& rules) {
  const std::string norm =
      "norm:BatchNormalization|GroupNormalization|InstanceNormalization|LayerNormalization|RMSNormalization(_, #gain, "
      "...)";
  rules.push_back({.name = "fuse-linear/norm-affine",
                   .summary = "Fold a per-channel scale or shift into the normalization before it",
                   .phase = Phase::Recognize,
                   .patterns = {"Mul|Add|Div|Sub(" + norm + ", #k)", "BatchNormalization(" + norm + ", ...)"},
                   .rewrite = unless_rounded(fuse_into_norm),
                   .computes = true});
  rules.push_back({.name = "fuse-linear/norm-parameter",
                   .summary = "Give a LayerNormalization or RMSNormalization the computed gain or bias behind it",
                   .phase = Phase::Recognize,
                   .patterns = {"Mul|Add(norm:LayerNormalization|RMSNormalization(_, gain, ...), parameter)"},
                   .rewrite = adopt_parameter,
                   .computes = true});
}

}  // namespace onnxvet::passes::fuse_linear
