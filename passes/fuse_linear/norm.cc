// A scale or shift behind a normalization goes into its gain and bias.
#include <algorithm>

#include "passes/common/affine.h"
#include "passes/common/node_kinds.h"
#include "passes/common/weights.h"
#include "passes/fuse_linear/rules.h"

namespace onnxvet::passes::fuse_linear {
namespace {

// The axis along which the norm's gain varies.
Checked<Channels> channels_of(const Node& norm, int64_t opset) {
  const ir::Tensor& gain = *norm.constant_input(1);
  const int64_t rank = norm.output()->rank().value_or(0);
  const bool along_last = is_any(norm, {"LayerNormalization", "RMSNormalization"});
  if (norm.is("GroupNormalization") && opset < 21) return Unfit{"the gain is per group at this opset"};
  const int64_t axis = along_last ? rank - 1 : 1;
  if (axis < 0 || axis >= rank || gain.rank() != 1 || !((*norm.output()->shape())[axis] == gain.count())) {
    return Unfit{"the gain does not run along one axis"};
  }
  return Channels{rank, axis, gain.count()};
}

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
  for (const size_t index : {1, 2}) {
    if (index == 2 && !norm.input(2) && !affine->shifts()) break;
    const auto old = channel_parameter(norm.input(index), channels->count, 0);
    if (!old) return old.declined();
    const auto tensor =
        finite_tensor(m.tensor("gain").dtype(), {channels->count}, (index == 1 ? scale : *affine).apply(*old));
    if (!tensor) return tensor.declined();
    inputs[index] = patch.constant(*tensor);
  }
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
                   .rewrite = fuse_into_norm,
                   .computes = true});
}

}  // namespace onnxvet::passes::fuse_linear
