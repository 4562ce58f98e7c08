// A group normalization with its gain, its bias and its Swish takes two passes over the image as GroupNorm, and six
// spelled out.
#include "ir/ops/axes.h"
#include "ir/ops/channels_last.h"
#include "ir/ops/operands.h"
#include "passes/channels_last/rules.h"
#include "passes/common/affine.h"
#include "passes/common/broadcasting.h"
#include "passes/common/builders.h"
#include "passes/common/weights.h"
#include "passes/recognize/normalization.h"

namespace onnxvet::passes::channels_last {
namespace {

using ir::OrtGroupNorm;

// Takes in the per-channel steps behind `result`, which moves on past them.
void take_affine_steps(const Match& m, const Value*& result, recognize::GroupNorm& norm) {
  const Channels channels{4, 1, {std::ssize(norm.gain)}};
  while (const Node* reader = result->sole_user()) {
    const auto step = read_affine(*reader, result, channels, m.opset());
    if (!step || reader->output()->dtype() != result->dtype()) return;
    for (size_t i = 0; i < norm.gain.size(); ++i) norm.gain[i] *= step->scale[i];
    norm.bias = step->apply(norm.bias);
    result = reader->output();
  }
}

// x * Sigmoid(x), if nothing else reads x. Else null.
const Value* swish_of(const Value& x) {
  if (const Node* reader = x.sole_user()) {
    const bool is_swish = (reader->is("Swish") && reader->float_or("alpha", 1) == 1) ||
                          (reader->is(ir::kMicrosoftDomain, "QuickGelu") && reader->float_or("alpha", 0) == 1);
    return is_swish ? reader->output() : nullptr;
  }
  if (x.is_output() || x.uses().size() != 2) return nullptr;
  for (const size_t side : {0, 1}) {
    const Node* sigmoid = x.uses()[side].node;
    const Node* product = x.uses()[1 - side].node;
    if (sigmoid->is("Sigmoid") && product->is("Mul") && sigmoid->output()->sole_user() == product &&
        &product->graph() == &x.graph()) {
      return product->output();
    }
  }
  return nullptr;
}

Rewrite fuse_group_norm(const Match& m) {
  if (auto why = why_no_kernel(m)) return decline(*why);
  const auto found = recognize::read_group_norm(m);
  if (!found) return found.declined();
  const Value* x = m.value("x");
  if (x->rank() != 4 || m.opset() < 11) return decline("it needs images and opset 11");
  recognize::GroupNorm norm = *found;
  const Value* result = m.root().output();
  take_affine_steps(m, result, norm);
  const Value* activated = swish_of(*result);
  const auto gain = finite_tensor(ir::DType::Float32, {std::ssize(norm.gain)}, norm.gain);
  const auto bias = finite_tensor(ir::DType::Float32, {std::ssize(norm.bias)}, norm.bias);
  if (!gain || !bias) return (gain ? bias : gain).declined();
  Patch patch = m.patch();
  const Value* fused = patch.add(
      "com.microsoft.GroupNorm", {add_channels_last(m, patch, x), patch.constant(*gain), patch.constant(*bias)},
      {{"groups", norm.groups}, {"epsilon", norm.epsilon}, {"activation", int64_t{activated ? 1 : 0}}});
  return patch.replace(activated ? activated : result, add_channels_first(patch, fused));
}

// The kernel repeats a term over the pixels, as a time step's embedding needs, but over no other axis.
bool fits_as_skip(const Value& skip, const Value& x) {
  if (x.rank() != 4 || skip.rank() != 4) return false;
  return same_shape(skip, x) || *skip.shape() == ir::Shape{x.shape()->front(), 1, 1, x.shape()->back()};
}

const Node* biased_convolution(const Value& value) {
  const Node* node = value.sole_user() ? value.producer() : nullptr;
  return node && node->is(ir::kMicrosoftDomain, "NhwcConv") && node->input(ir::Conv::kBias) ? node : nullptr;
}

Rewrite take_in_sum(const Match& m) {
  const Node& norm = m.root();
  const Value* sum = m.value("sum");
  const Value* x = m.value("x");
  const Value* skip = m.value("skip");
  if (&sum->graph() != &norm.graph() || norm.int_or("channels_last", 1) == 0 || !fits_as_skip(*skip, *x)) {
    return decline("the second term has neither the first's shape nor one number for each image and channel");
  }
  if (!biased_convolution(*x) && biased_convolution(*skip) && same_shape(*x, *skip)) std::swap(x, skip);
  Patch patch = m.patch();
  Inputs inputs{x, norm.input(OrtGroupNorm::kGain), norm.input(OrtGroupNorm::kBias), skip};
  // The provider would add the bias in a pass of its own.
  if (const Node* conv = x != skip ? biased_convolution(*x) : nullptr) {
    inputs[OrtGroupNorm::kInput] =
        patch.add_like(*conv, {conv->input(ir::Conv::kInput), conv->input(ir::Conv::kWeight)}).output();
    inputs.push_back(conv->input(ir::Conv::kBias));
  }
  const bool gives_sum = !sum->sole_user();
  const Node& fused = patch.add_node("com.microsoft.SkipGroupNorm", inputs, norm.attributes, gives_sum ? 2 : 1);
  patch.replace(norm.output(), fused.output());
  return gives_sum ? patch.replace(sum, fused.output(OrtGroupNorm::Out::kSum)) : patch;
}

}  // namespace

void add_group_norm_rules(Rules& rules) {
  rules.push_back({.name = "channels-last/group-norm",
                   .summary = "Fuse a group normalization, its gain, its bias and its Swish into GroupNorm",
                   .phase = Phase::TargetFuse,
                   .patterns = {recognize::kGroupNormPattern, "GroupNormalization(x, #gain, #bias)"},
                   .rewrite = fuse_group_norm,
                   .computes = true,
                   .domain = ir::kMicrosoftDomain});
  rules.push_back({.name = "channels-last/skip-group-norm",
                   .summary = "Fuse a convolution's bias, an Add and a GroupNorm into SkipGroupNorm",
                   .phase = Phase::TargetFuse,
                   .patterns = {"com.microsoft.GroupNorm(sum:&Add(x, skip), _, _)"},
                   .rewrite = take_in_sum,
                   .computes = true,
                   .domain = ir::kMicrosoftDomain});
}

}  // namespace onnxvet::passes::channels_last
