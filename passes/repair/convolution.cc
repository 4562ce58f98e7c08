#include <algorithm>

#include "ir/ops/axes.h"
#include "ir/ops/operands.h"
#include "ir/ops/traits.h"
#include "ir/ops/window.h"
#include "passes/common/tensor_layout.h"
#include "passes/repair/repair.h"

namespace onnxvet::passes::repair {
namespace {

// Null for an activation that we cannot write out.
const Value* add_activation(Patch& patch, const Node& fused, const Value* x, int64_t opset) {
  const std::string name = fused.string_or("activation", "");
  const auto* given = fused.attribute<std::vector<float>>("activation_params");
  const std::vector<float> parameters = given ? *given : std::vector<float>();
  if (name.empty()) return x;
  if (name == "Relu" || name == "Sigmoid" || name == "Tanh") return patch.add(name, {x});
  if (name == "LeakyRelu" && parameters.size() == 1) return patch.add(name, {x}, {{"alpha", parameters[0]}});
  if (parameters.size() != 2) return nullptr;
  if (name == "HardSigmoid") return patch.add(name, {x}, {{"alpha", parameters[0]}, {"beta", parameters[1]}});
  if (name != "Clip") return nullptr;
  if (opset < 11) return patch.add(name, {x}, {{"min", parameters[0]}, {"max", parameters[1]}});
  const ir::DType type = fused.input(0)->dtype();
  return patch.add(name, {x, patch.scalar(type, parameters[0]), patch.scalar(type, parameters[1])});
}

// A size that is not known counts as 1, which broadcasts against any.
ir::Ints known_sizes(const Value& value) {
  ir::Ints sizes;
  if (!value.shape()) return sizes;
  for (const ir::Dim& size : *value.shape()) sizes.push_back(size.number().value_or(1));
  return sizes;
}

// `adder` is Add or Sum.
Rewrite unfuse_with(const Match& match, std::string_view adder) {
  const Node& fused = match.root();
  if (match.opset() < 8) return decline_aloud("the model imports no standard opset from 8 on");
  if (!ir::is_float(fused.input(0)->dtype())) return decline_aloud("the input's type is not known");
  // Written out in a branch that is never taken, the fault would stop the whole model from loading.
  if (fused.input(0)->shape() && fused.input(ir::Conv::kWeight) && fused.input(ir::Conv::kWeight)->shape() &&
      !fused.output()->shape()) {
    return decline_aloud("the weights do not fit the input");
  }
  if (fused.input(ir::FusedConv::kAddend) &&
      !broadcast_dims(known_sizes(*fused.input(ir::FusedConv::kAddend)), known_sizes(*fused.output()))) {
    return decline_aloud("the addend and the convolution's output do not broadcast");
  }
  ir::Attributes attributes = fused.attributes;
  std::erase_if(attributes, [](const ir::Attribute& attribute) { return attribute.name.starts_with("activation"); });
  Patch patch = match.patch();
  const Value* result =
      patch.add("Conv", {fused.input(0), fused.input(ir::Conv::kWeight), fused.input(ir::Conv::kBias)}, attributes);
  if (fused.input(ir::FusedConv::kAddend)) result = patch.add(adder, {result, fused.input(ir::FusedConv::kAddend)});
  result = add_activation(patch, fused, result, match.opset());
  if (!result) return decline_aloud("its activation is unknown, or lacks its parameters");
  return patch.replace(fused.output(), result);
}

Rewrite unfuse(const Match& match) {
  Rewrite plain = unfuse_with(match, "Add");
  if (!plain.patch()) return plain;
  Context& context = match.context();
  for (const Node& node : plain.patch()->draft()) {
    if (context.gate().violates(context.model(), node, "load-fusion-addend")) return unfuse_with(match, "Sum");
  }
  return plain;
}

Rewrite add_as_sum(const Match& match) {
  if (match.opset() < 8) return decline_aloud("Sum does not broadcast before opset 8");
  Patch patch = match.patch();
  return patch.replace(match.root().output(), patch.add("Sum", inputs_of(match.root())));
}

Rewrite drop_omitted_inputs(const Match& match) {
  Patch patch = match.patch();
  return patch.replace(match.root(), patch.add_like(match.root(), inputs_of(match.root())));
}

Rewrite give_zero_bias(const Match& match) {
  const Node& conv = match.root();
  const Value* weight = conv.input(ir::Conv::kWeight);
  if (!weight || weight->rank().value_or(0) == 0 || !ir::is_float(weight->dtype())) {
    return decline_aloud("the weight's shape is not known");
  }
  Patch patch = match.patch();
  Inputs inputs = inputs_of(conv);
  const std::optional<int64_t> channels = weight->shape()->front().number();
  inputs[ir::Conv::kBias] =
      channels && *channels < (1 << 20)
          ? patch.constant(ir::Tensor::filled(weight->dtype(), {*channels}, 0))
          : patch.add("Expand", {patch.scalar(weight->dtype(), 0), add_sizes(patch, weight, 0, 1)});
  return patch.replace(conv, patch.add_like(conv, inputs));
}

// Exporters spell a zero bias out as a constant that is cast and expanded.
bool is_all_zeros(const Value* value) {
  while (value && !value->constant() && value->producer()) {
    const Node& node = *value->producer();
    if (node.is("ConstantOfShape")) {
      const auto* fill = node.attribute<ir::Tensor>("value");
      return !fill || fill->uniform_value() == 0;
    }
    if (node.is("Constant")) return node.float_or("value_float", 1) == 0 || node.int_or("value_int", 1) == 0;
    if (!ir::is_any(node, "Cast|CastLike|Expand|Identity|Reshape|Squeeze|Tile|Unsqueeze")) break;
    value = node.input(0);
  }
  return value && value->constant() && value->constant()->uniform_value() == 0;
}

Rewrite drop_zero_bias(const Match& match) {
  const Node& conv = match.root();
  if (!is_all_zeros(conv.input(ir::Conv::kBias)))
    return decline_aloud("the bias is not all zeros, so its meaning is unknown");
  if (conv.input(ir::FusedConv::kAddend)) return give_zero_bias(match);
  Patch patch = match.patch();
  return patch.replace(conv, patch.add_like(conv, {conv.input(0), conv.input(ir::Conv::kWeight)}));
}

// Runtimes agree that a negative pad at the end is no pad. One at the start, ONNX Runtime crops and others ignore.
Rewrite write_pads_out(const Match& match) {
  const Node& conv = match.root();
  const int64_t count = ir::input_rank(conv).value_or(0) - 2;
  if (count < 1 || ir::input_rank(conv, ir::Conv::kWeight) != count + 2) return decline_aloud(kNotFixed);
  const ir::Window window = ir::read_window(conv, count);
  const int64_t extra_at_start = window.auto_pad == ir::AutoPad::SameLower ? 1 : 0;
  ir::Ints pads(2 * count);
  for (int64_t i = 0; i < count; ++i) {
    const std::optional<int64_t> length = ir::fixed_size(*conv.input(0), i + 2);
    const std::optional<int64_t> kernel = ir::fixed_size(*conv.input(ir::Conv::kWeight), i + 2);
    if (!length || !kernel) return decline_aloud(kNotFixed);
    const int64_t total =
        ((*kernel - 1) * window.dilations[i]) - ((*length + window.strides[i] - 1) % window.strides[i]);
    // ONNX Runtime takes a negative total to be 1 larger.
    pads[i] = ((total < 0 ? total + 1 : total) + extra_at_start) / 2;
    if (pads[i] < 0) return decline_aloud("runtimes disagree on whether a negative pad at the start crops the input");
    pads[count + i] = std::max<int64_t>(total - pads[i], 0);
  }
  Patch patch = match.patch();
  return patch.replace(
      conv, patch.add_like(conv, inputs_of(conv), {ir::auto_pad_attribute(ir::AutoPad::NotSet), {"pads", pads}}));
}

// A sum over nothing is 0, which leaves the bias.
Rewrite bias_alone(const Match& match) {
  const Node& conv = match.root();
  const Value* output = conv.output();
  const std::optional<ir::Ints> sizes = output->shape() ? ir::numbers(*output->shape()) : std::nullopt;
  if (!sizes || sizes->size() < 3 || match.opset() < 8 || !ir::is_float(output->dtype())) {
    return decline_aloud("the output's size is not known");
  }
  Patch patch = match.patch();
  ir::Ints per_channel(sizes->size() - 1, 1);
  per_channel[0] = -1;
  const Value* fill = conv.input(ir::Conv::kBias)
                          ? patch.add("Reshape", {conv.input(ir::Conv::kBias), patch.ints(per_channel)})
                          : patch.scalar(output->dtype(), 0);
  return patch.replace(output, patch.add("Expand", {fill, patch.ints(*sizes)}));
}

}  // namespace

void add_convolution_repairs(Repairs& repairs) {
  repairs.push_back(
      {"unfuse-conv",
       "Write a FusedConv that the target cannot run as Conv, Add and its activation",
       "com.microsoft.FusedConv",
       {"fusedconv-activation", "fusedconv-addend-shape", "fusedconv-addend-pads", "fusedconv-addend-1d",
        "fusedconv-addend-empty", "cpu-fusedconv-addend-shape", "cpu-fusedconv-addend-layout", "conv-empty-input"},
       unfuse});
  repairs.push_back({"give-bias",
                     "Give a FusedConv that has an addend a bias of zeros",
                     "com.microsoft.FusedConv",
                     {"fusedconv-addend-no-bias"},
                     give_zero_bias});
  repairs.push_back({"omitted-input",
                     "Leave out a convolution's last inputs where they are written as \"\"",
                     ir::operators_with(ir::Trait::Convolution),
                     {"conv-omitted-input"},
                     drop_omitted_inputs});
  repairs.push_back({"drop-bias",
                     "Drop a convolution's bias of zeros that has the wrong length",
                     ir::operators_with(ir::Trait::Convolution),
                     {"conv-bias-length"},
                     drop_zero_bias});
  repairs.push_back({"explicit-pads",
                     "Write the pads of a Conv out where SAME makes the last one negative",
                     "Conv",
                     {"conv-negative-pad"},
                     write_pads_out});
  repairs.push_back({"empty-conv",
                     "Replace a convolution of an empty input by its bias",
                     "Conv|ConvTranspose",
                     {"conv-empty-input"},
                     bias_alone});
  repairs.push_back({"prevent-fusion",
                     "Write an Add as Sum, where an older ONNX Runtime would fuse it into a FusedConv that fails",
                     "Add",
                     {"load-fusion-addend"},
                     add_as_sum});
}

}  // namespace onnxvet::passes::repair
