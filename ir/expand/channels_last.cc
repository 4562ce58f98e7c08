// Each computes in float32 and rounds once, as the kernels do.
#include "ir/ops/channels_last.h"

#include "ir/expand/builder.h"
#include "ir/ops/axes.h"
#include "ir/ops/operands.h"

namespace onnxvet::ir::expand {

Values channels_last_conv(Builder& builder, const Node& node) {
  if (input_rank(node, Conv::kWeight) != 4) return {};
  const auto channels_first = [&](size_t input) {
    return builder.transpose(builder.widen(node.input(input)), kToChannelsFirst);
  };
  Values inputs = {channels_first(Conv::kInput), channels_first(Conv::kWeight)};
  if (node.input(Conv::kBias)) inputs.push_back(builder.widen(node.input(Conv::kBias)));
  Value* result = builder.transpose(builder.add("Conv", inputs, node.attributes), kToChannelsLast);
  return {builder.cast(result, node.input(0)->dtype())};
}

Values group_norm(Builder& builder, const Node& node) {
  constexpr int64_t kMostGroups = 1 << 20;
  const int64_t groups = node.int_or("groups", 0);
  Value* skip = node.input(OrtGroupNorm::kSkip);
  if (groups < 1 || groups > kMostGroups || node.int_or("channels_last", 1) == 0 || !node.input(OrtGroupNorm::kGain) ||
      !node.input(OrtGroupNorm::kBias) || (skip && !skip->rank()) || node.outputs().size() > 2) {
    return {};
  }
  const DType type = node.input(0)->dtype();
  Value* sum = builder.widen(node.input(0));
  if (node.input(OrtGroupNorm::kAddend))
    sum = builder.add("Add", {sum, builder.widen(node.input(OrtGroupNorm::kAddend))});
  if (skip) sum = builder.add("Add", {sum, builder.widen(skip->rank() == 2 ? builder.unsqueeze(skip, {1, 2}) : skip)});
  Value* image = builder.transpose(sum, kToChannelsFirst);
  const auto filled = [&](double number) { return builder.constant(Tensor::filled(DType::Float32, {groups}, number)); };
  Value* normalized =
      builder.add("InstanceNormalization", {builder.reshape(image, {0, groups, -1}), filled(1), filled(0)},
                  {{"epsilon", node.float_or("epsilon", 1e-5F)}});
  Value* result =
      builder.transpose(builder.add("Reshape", {normalized, builder.add("Shape", {image})}), kToChannelsLast);
  result = builder.add("Mul", {result, builder.widen(node.input(OrtGroupNorm::kGain))});
  result = builder.add("Add", {result, builder.widen(node.input(OrtGroupNorm::kBias))});
  if (node.int_or("activation", 0) != 0) result = builder.add("Mul", {result, builder.add("Sigmoid", {result})});
  Values outputs = {builder.cast(result, type)};
  if (node.outputs().size() > 1) outputs.push_back(builder.cast(sum, type));
  return outputs;
}

}  // namespace onnxvet::ir::expand
