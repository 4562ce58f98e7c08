// Takes a node into the layout of its neighbours. Each rule moves a Transpose toward the outputs, or removes one.
#include <algorithm>

#include "ir/ops/axes.h"
#include "ir/ops/channels_last.h"
#include "ir/ops/operands.h"
#include "ir/ops/readers.h"
#include "ir/ops/traits.h"
#include "ir/ops/window.h"
#include "passes/channels_last/rules.h"
#include "passes/common/builders.h"
#include "passes/common/scalars.h"
#include "passes/common/tensor_layout.h"
#include "passes/common/weights.h"

namespace onnxvet::passes::channels_last {
namespace {

constexpr const char* kChannelsFirst = "its neighbours have their channels first";

// Whether one of `operators` gives `value`, a few steps back at most.
bool lies_behind(const Value* value, std::string_view operators) {
  constexpr size_t kMostNodes = 256;
  std::vector<const Node*> nodes = {value->producer()};
  for (size_t i = 0; i < nodes.size() && i < kMostNodes; ++i) {
    if (!nodes[i]) continue;
    if (ir::is_any(*nodes[i], operators)) return true;
    for (const Value* input : nodes[i]->inputs()) {
      if (input && ir::is_float(input->dtype()) && std::ranges::count(nodes, input->producer()) == 0) {
        nodes.push_back(input->producer());
      }
    }
  }
  return false;
}

// The model's own Transposes are left alone, since the provider's session may have its own plan for them.
bool was_brought_last(const Value* value) {
  const Value* before = before_transpose(value);
  return before && lies_behind(before, "com.microsoft.GroupNorm|com.microsoft.SkipGroupNorm|com.microsoft.NhwcConv");
}

// Whether a Transpose brings `value` to channels last for a GroupNorm.
bool is_wanted_last(const Value& value) {
  return std::ranges::any_of(value.uses(), [](const ir::Use& use) {
    if (!use.node->is("Transpose") || ir::read_perm(*use.node) != ir::kToChannelsLast) return false;
    return std::ranges::any_of(use.node->output()->uses(),
                               [](const ir::Use& next) { return next.node->is(ir::kMicrosoftDomain, "GroupNorm"); });
  });
}

std::optional<std::string> why_not_movable(const Match& m) {
  const Node& conv = m.root();
  const Value* x = conv.input(ir::Conv::kInput);
  if (auto why = why_no_kernel(m)) return why;
  if (!is_single_or_half(*x)) return kNotSingleOrHalf;
  if (reads_dequantized(conv)) return kQuantized;
  if (x->rank() != 4 || m.tensor("w").rank() != 4 || m.tensor("w").count() == 0 || m.opset() < 11 ||
      conv.string_or("auto_pad", "NOTSET") != "NOTSET") {
    return "it needs images, stated pads and opset 11";
  }
  if (too_costly_to_copy(*m.value("w"), m.context())) return kSharedWeight;
  return std::nullopt;
}

Rewrite follow_with_convolution(const Match& m) {
  if (!was_brought_last(m.root().input(0)) && !is_wanted_last(*m.root().output())) {
    return decline(kChannelsFirst);
  }
  return write_convolution(m);
}

bool is_pointwise(const Node& node) {
  return ir::is_elementwise(node) ||
         (node.inputs().size() == 1 &&
          ir::is_any(node, "com.microsoft.FastGelu|com.microsoft.Gelu|com.microsoft.QuickGelu"));
}

// It needs no Transpose of an image.
bool is_cheap_to_move(const Value* value) {
  if (!value || !value->shape() || value->rank() > 4) return false;
  const ir::Shape& shape = *value->shape();
  const auto is_one = [](const ir::Dim& size) { return size == 1; };
  const bool has_one_pixel = std::all_of(shape.end() - std::min<int64_t>(2, std::ssize(shape)), shape.end(), is_one);
  return before_transpose(value) || value->constant() || has_one_pixel;
}

const Value* add_like_on_all(const Match& m, Patch& patch, const ir::Attributes& changed = {}) {
  Inputs inputs;
  for (const Value* input : m.root().inputs()) inputs.push_back(add_channels_last(m, patch, input));
  return patch.add_like(m.root(), inputs, changed).output();
}

// Null for a form that the provider runs only with channels first.
const Value* add_resize(const Match& m, Patch& patch) {
  const Node& resize = m.root();
  if (resize.string_or("mode", "nearest") != "nearest" || resize.find_attribute("axes") ||
      resize.string_or("coordinate_transformation_mode", "") == "tf_crop_and_resize") {
    return nullptr;
  }
  Inputs inputs = inputs_with(resize, ir::Resize::kInput, before_transpose(resize.input(ir::Resize::kInput)));
  for (size_t i = ir::Resize::kScales; i < inputs.size(); ++i) {
    if (!inputs[i] || ir::fixed_size(*inputs[i], 0) == 0) continue;
    if (ir::fixed_size(*inputs[i], 0) != 4) return nullptr;
    inputs[i] = patch.add("Gather", {inputs[i], patch.ints(ir::kToChannelsLast)});
  }
  return patch.add_like(resize, inputs).output();
}

bool is_global_mean(const Node& node) {
  if (!before_transpose(node.input(0))) return false;
  const auto mean = node.is("ReduceMean") ? ir::read_reduce(node) : std::nullopt;
  return node.is("GlobalAveragePool") || (mean && mean->axes == ir::Ints{2, 3});
}

// Such as those of a squeeze-and-excitation block.
bool reads_one_pixel(const Node& conv) {
  const ir::Window window = ir::read_window(conv);
  const Value& x = *conv.input(ir::Conv::kInput);
  return x.rank() == 4 && ir::fixed_size(x, 2) == 1 && ir::fixed_size(x, 3) == 1 && window.kernel == ir::Ints{1, 1} &&
         !window.states_pads() && conv.int_or("group", 1) == 1;
}

Rewrite write_as_gemm(const Match& m) {
  const Node& conv = m.root();
  if (auto why = why_not_movable(m)) return decline(*why);
  const ir::Ints& dims = m.tensor("w").dims();
  Patch patch = m.patch();
  const Inputs operands{patch.add("Flatten", {conv.input(ir::Conv::kInput)}),
                        patch.constant(transpose(m.tensor("w").reshaped({dims[0], dims[1]}), {1, 0})),
                        conv.input(ir::Conv::kBias)};
  return patch.replace(conv.output(), patch.add_with_axes("Unsqueeze", patch.add("Gemm", operands), {2, 3}));
}

Rewrite write_network(const Match& m) {
  if (m.root().is("Gemm")) return write_excitation(m);
  if (!m.root().is("Conv")) return write_mean_as_product(m);
  return reads_one_pixel(m.root()) ? write_as_gemm(m) : write_convolution(m);
}

const Value* add_moved(const Match& m, Patch& patch) {
  const Node& node = m.root();
  if (node.is("Resize")) return before_transpose(node.input(0)) ? add_resize(m, patch) : nullptr;
  if (is_global_mean(node)) return patch.add_with_axes("ReduceMean", before_transpose(node.input(0)), {1, 2});
  if (!std::ranges::all_of(node.inputs(), is_cheap_to_move)) return nullptr;
  if (node.is("Concat")) {
    const auto axis = ir::read_axis(node, 0);
    return axis ? add_like_on_all(m, patch, {{"axis", ir::kToChannelsFirst[*axis]}}) : nullptr;
  }
  return is_pointwise(node) ? add_like_on_all(m, patch) : nullptr;
}

Rewrite follow_with_other(const Match& m) {
  const Node& node = m.root();
  if (node.output()->rank() != 4 || std::ranges::none_of(node.inputs(), was_brought_last)) {
    return decline(kChannelsFirst);
  }
  Patch patch = m.patch();
  const Value* moved = add_moved(m, patch);
  if (!moved) return decline("it would need a Transpose of its own");
  return patch.replace(node.output(), add_channels_first(patch, moved));
}

// A Shape would keep the Transpose alive.
Rewrite follow_with_shape(const Match& m) {
  if (!was_brought_last(m.value("x"))) return decline(kChannelsFirst);
  const int64_t start = ir::normalize_axis(m.root().int_or("start", 0), 4).value_or(-1);
  const int64_t stated_end = m.root().int_or("end", 4);
  const int64_t end = stated_end >= 4 ? 4 : ir::normalize_axis(stated_end, 4).value_or(-1);
  if (start < 0 || end <= start) return decline("it reads no axis");
  Patch patch = m.patch();
  const ir::Ints axes(ir::kToChannelsFirst.begin() + start, ir::kToChannelsFirst.begin() + end);
  const Value* sizes = patch.add("Shape", {before_transpose(m.value("x"))});
  return patch.replace(m.root().output(), patch.add("Gather", {sizes, patch.ints(axes)}));
}

Rewrite follow(const Match& m) { return m.root().is("Shape") ? follow_with_shape(m) : follow_with_other(m); }

}  // namespace

Rewrite write_convolution(const Match& m) {
  const Node& conv = m.root();
  const Value* x = conv.input(ir::Conv::kInput);
  if (auto why = why_not_movable(m)) return decline(*why);
  Patch patch = m.patch();
  const Inputs inputs{add_channels_last(m, patch, x), patch.constant(transpose(m.tensor("w"), ir::kToChannelsLast)),
                      conv.input(ir::Conv::kBias)};
  ir::Attributes attributes = conv.attributes;
  // ONNX Runtime would infer it from the axes that are the kernel's with channels first.
  if (!conv.find_attribute("kernel_shape")) attributes.push_back({"kernel_shape", ir::read_window(conv).kernel});
  return patch.replace(conv.output(),
                       add_channels_first(patch, patch.add("com.microsoft.NhwcConv", inputs, attributes)));
}

// With channels last the provider leaves a mean to cuDNN, which takes a third of EfficientNet's time.
Rewrite write_mean_as_product(const Match& m) {
  constexpr int64_t kMostPixels = 1 << 16;
  const Node& mean = m.root();
  if (!is_global_mean(mean) || !was_brought_last(mean.input(0))) return decline(kChannelsFirst);
  const Value* image = before_transpose(mean.input(0));
  const int64_t pixels = ((*image->shape())[1] * (*image->shape())[2]).number().value_or(0);
  const int64_t channels = ir::fixed_size(*image, 3).value_or(0);
  if (pixels < 1 || pixels > kMostPixels || channels < 1) return decline("the image is large, or not of fixed size");
  Patch patch = m.patch();
  if (!image->shape()->front().is_number()) patch.assume("The model is not run on an empty batch");
  const Inputs operands{patch.add("Reshape", {image, patch.ints({0, pixels, channels})}),
                        patch.constant(ir::Tensor::filled(image->dtype(), {pixels, 1}, 1))};
  const Value* product = patch.add("com.microsoft.FusedMatMul", operands,
                                   {{"transA", int64_t{1}}, {"alpha", 1 / static_cast<float>(pixels)}});
  ir::Ints dims{0, channels, 1, 1};
  dims.resize(mean.output()->rank().value_or(4));
  return patch.replace(mean.output(), patch.add("Reshape", {product, patch.ints(dims)}));
}

void add_spreading_rules(Rules& rules) {
  const std::vector<std::string> convolution = {"Conv(_, #w, ...)"};
  rules.push_back({.name = "channels-last/conv",
                   .summary = "Write a Conv as NhwcConv where its neighbours have their channels last",
                   .phase = Phase::TargetFuse,
                   .patterns = convolution,
                   .rewrite = follow_with_convolution,
                   .computes = true,
                   .domain = ir::kMicrosoftDomain});
  rules.push_back({.name = "channels-last/network",
                   .summary =
                       "Write every Conv of images as NhwcConv, and a mean over pixels or a Conv of one pixel as "
                       "a product. It often pays in half precision",
                   .phase = Phase::TargetFuse,
                   .patterns = {convolution.front(), kMeanPattern, kExcitationPattern},
                   .rewrite = write_network,
                   .computes = true,
                   .domain = ir::kMicrosoftDomain,
                   .on_by_default = false});
  const std::string others =
      ir::operators_with(ir::Trait::Elementwise) +
      "|Concat|GlobalAveragePool|ReduceMean|Resize|com.microsoft.FastGelu|com.microsoft.Gelu|com.microsoft.QuickGelu";
  rules.push_back({.name = "channels-last/neighbours",
                   .summary = "Keep the channels last through elementwise operators, Concat, Resize and global means",
                   .phase = Phase::TargetFuse,
                   .patterns = {others + "(_, ...)", "Shape(x)"},
                   .rewrite = follow,
                   .domain = ir::kMicrosoftDomain});
}

}  // namespace onnxvet::passes::channels_last
