// A Conv, an optional addend and an activation become one com.microsoft FusedConv.
#include <limits>

#include "ir/ops/operands.h"
#include "ir/ops/readers.h"
#include "passes/common/broadcasting.h"
#include "passes/common/weights.h"
#include "passes/fuse_conv/rules.h"

namespace onnxvet::passes::fuse_conv {
namespace {

using Floats = std::vector<float>;

Checked<Floats> clip_bounds(const Node& clip) {
  using Limits = std::numeric_limits<float>;
  const auto clamp = ir::read_clamp(clip);
  if (!clamp) return Unfit{"a bound is not constant"};
  const Floats bounds{static_cast<float>(clamp->low.value_or(Limits::lowest())),
                      static_cast<float>(clamp->high.value_or(Limits::max()))};
  if (bounds[0] > bounds[1]) return Unfit{"the bounds are crossed"};
  return bounds;
}

Checked<Floats> parameters_of(const Node& activation) {
  if (activation.is("Clip")) return clip_bounds(activation);
  if (activation.is("LeakyRelu")) return Floats{activation.float_or("alpha", 0.01F)};
  if (activation.is("HardSigmoid"))
    return Floats{activation.float_or("alpha", 0.2F), activation.float_or("beta", 0.5F)};
  return Floats{};
}

// FusedConv's addend is its fourth input, and runtimes do not take a gap before it.
const Value* zero_bias(Patch& patch, const Value& weight) {
  constexpr int64_t kMostChannels = 1 << 24;
  if (weight.rank().value_or(0) < 3) return nullptr;
  const auto channels = weight.shape()->front().number();
  if (!channels || *channels < 0 || *channels > kMostChannels) return nullptr;
  return patch.constant(ir::Tensor::filled(ir::DType::Float32, {*channels}, 0));
}

Rewrite fuse_activation(const Match& m) {
  const Node& conv = m.node("conv");
  const Value* addend = m.value("z");
  if (reads_dequantized(conv)) return decline(kQuantized);
  if (conv.output()->dtype() != ir::DType::Float32 || m.context().settings().fp16) {
    return decline("FusedConv exists for float32 only");
  }
  const auto parameters = parameters_of(m.root());
  if (!parameters) return parameters.declined();
  ir::Attributes attributes = conv.attributes;
  attributes.push_back({"activation", m.root().op});
  if (!parameters->empty()) attributes.push_back({"activation_params", *parameters});

  Patch patch = m.patch();
  const Value* bias = conv.input(ir::Conv::kBias);
  if (addend && !bias) bias = zero_bias(patch, *conv.input(ir::Conv::kWeight));
  if (addend && !bias) return decline("the number of channels is unknown");
  const Inputs inputs{conv.input(0), conv.input(ir::Conv::kWeight), bias, addend};
  return patch.replace(m.root().output(), patch.add("com.microsoft.FusedConv", inputs, std::move(attributes)));
}

std::string shape_text(const Value& value) { return value.shape() ? ir::to_string(*value.shape()) : "[unknown]"; }

Rewrite fuse_add_activation(const Match& m) {
  const Value& output = *m.value("conv");
  const Value& addend = *m.value("z");
  if (&addend == &output) return decline("the Conv's output is added to itself");
  if (!same_shape(output, addend)) {
    return decline_aloud(
        text("the addend {} is not provably of the Conv's output shape {}; where the addend is larger, the fused node "
             "would die in cudnnAddTensor with CUDNN_STATUS_BAD_PARAM",
             shape_text(addend), shape_text(output)));
  }
  return fuse_activation(m);
}

}  // namespace

void add_activation_rules(Rules& rules) {
  const std::string activation = "Relu|LeakyRelu|Sigmoid|HardSigmoid|Tanh|Clip";
  rules.push_back({.name = "fuse-conv/activation",
                   .summary = "Fuse a Conv and its activation into FusedConv",
                   .phase = Phase::TargetFuse,
                   .patterns = {activation + "(conv:Conv(x, w, ...), ...)"},
                   .rewrite = fuse_activation,
                   .computes = true,
                   .domain = ir::kMicrosoftDomain});
  rules.push_back({.name = "fuse-conv/add-activation",
                   .summary = "Fuse a Conv, a residual Add and an activation into FusedConv",
                   .phase = Phase::TargetFuse,
                   .patterns = {activation + "(Add(conv:Conv(x, w, ...), z), ...)"},
                   .rewrite = fuse_add_activation,
                   .computes = true,
                   .domain = ir::kMicrosoftDomain});
}

}  // namespace onnxvet::passes::fuse_conv
