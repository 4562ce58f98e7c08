#include "ir/batch/axis_flow.h"

#include <algorithm>

#include "ir/ops/axes.h"
#include "ir/ops/readers.h"
#include "ir/ops/traits.h"
#include "support/text.h"

namespace onnxvet::ir {
namespace {

constexpr int64_t kWorkedOn = AxisFlow::kWorkedOn;
using Flow = std::optional<AxisFlow>;

// Each treats the samples along its first axis one by one.
constexpr std::string_view kPerSample =
    "BatchNormalization|Col2Im|ConvInteger|DepthToSpace|GlobalAveragePool|GlobalLpPool|GlobalMaxPool|"
    "GroupNormalization|InstanceNormalization|LRN|QLinearConv|STFT|SpaceToDepth|ai.onnx.ml.LinearClassifier|"
    "ai.onnx.ml.LinearRegressor|ai.onnx.ml.Normalizer|ai.onnx.ml.Scaler|ai.onnx.ml.TreeEnsembleClassifier|"
    "ai.onnx.ml.TreeEnsembleRegressor|com.microsoft.QLinearGlobalAveragePool";
// Their further operands are parameters.
constexpr std::string_view kElementwiseInFirst =
    "CastLike|Dropout|Expand|Identity|com.microsoft.BiasGelu|com.microsoft.FastGelu|com.microsoft.Gelu|"
    "com.microsoft.QuickGelu";

int64_t rank_of(const Value* value) { return value ? value->rank().value_or(0) : 0; }

Ints counting(int64_t first, int64_t count) {
  Ints labels = first_numbers(count);
  for (int64_t& label : labels) label += first;
  return labels;
}

Ints joined(Ints front, const Ints& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

Ints only_axis(const Value* value, int64_t axis) {
  Ints labels(rank_of(value), kWorkedOn);
  if (axis < std::ssize(labels)) labels[axis] = 0;
  return labels;
}

Flow broadcasting(const Node& node, size_t operands) {
  const int64_t rank = rank_of(node.output());
  AxisFlow flow{.outputs = std::vector(node.outputs().size(), first_numbers(rank)), .broadcasts = true};
  for (const Value* input : node.inputs().first(operands))
    flow.inputs.push_back(counting(rank - rank_of(input), rank_of(input)));
  return flow;
}

// The first `operands` inputs and all outputs have one rank.
Flow working_along(const Node& node, const Ints& axes, size_t operands = 1) {
  Ints labels = first_numbers(rank_of(node.input(0)));
  for (const int64_t axis : axes) labels[axis] = kWorkedOn;
  return AxisFlow{std::vector(operands, labels), std::vector(node.outputs().size(), labels)};
}

Flow working_along_axis(const Node& node, int64_t fallback, size_t operands = 1) {
  const std::optional<int64_t> axis = read_axis(node, fallback);
  return axis ? working_along(node, {*axis}, operands) : std::nullopt;
}

Flow working_from_axis(const Node& node, int64_t fallback) {
  const std::optional<int64_t> axis = read_axis(node, fallback);
  return axis ? working_along(node, counting(*axis, rank_of(node.input(0)) - *axis)) : std::nullopt;
}

Flow resizing(const Node& node) {
  const Shape& before = *node.input(0)->shape();
  const Shape& after = *node.output()->shape();
  if (before.size() != after.size()) return std::nullopt;
  Ints changed = first_numbers(std::ssize(before));
  std::erase_if(changed, [&](int64_t axis) { return before[axis] == after[axis]; });
  return working_along(node, changed);
}

Flow reducing(const Node& node, const Reduction& reduction) {
  Flow flow = working_along(node, reduction.axes);
  if (!reduction.keepdims) std::erase(flow->outputs.front(), kWorkedOn);
  return flow;
}

// The operands at `places` and all outputs have the samples on their first axis.
Flow per_sample(const Node& node, const Ints& places) {
  AxisFlow flow;
  for (int64_t i = 0; i < std::ssize(node.inputs()); ++i)
    flow.inputs.push_back(contains(places, i) ? only_axis(node.input(i), 0) : Ints());
  for (const Value* output : node.outputs()) flow.outputs.push_back(only_axis(output, 0));
  return flow;
}

Flow attention(const Node& node) {
  Flow flow = per_sample(node, first_numbers(std::ssize(node.inputs())));
  constexpr size_t kMask = 3;
  if (node.input(kMask) && rank_of(node.input(kMask)) < 4) flow->inputs[kMask].clear();
  flow->broadcasts = true;
  return flow;
}

Flow recurrent(const Node& node) {
  const bool batch_first = node.int_or("layout", 0) != 0;
  const Ints states = only_axis(node.input(0), batch_first ? 0 : 1);
  return AxisFlow{.inputs = {states, {}, {}, {}, {0}, states, states},
                  .outputs = {only_axis(node.output(), batch_first ? 0 : 2), states, states}};
}

Flow matmul(const Node& node) {
  const int64_t left = rank_of(node.input(0));
  const int64_t right = rank_of(node.input(1));
  const int64_t stack = std::max<int64_t>(std::max(left, right) - 2, 0);
  const auto stacked = [&](int64_t rank) { return rank > 2 ? counting(stack + 2 - rank, rank - 2) : Ints(); };
  const Ints rows = left > 1 ? Ints{stack} : Ints();
  const Ints columns = right > 1 ? Ints{stack + 1} : Ints();
  return AxisFlow{.inputs = {joined(joined(stacked(left), rows), {kWorkedOn}),
                             joined(joined(stacked(right), {kWorkedOn}), columns)},
                  .outputs = {joined(joined(first_numbers(stack), rows), columns)},
                  .broadcasts = true};
}

Flow gemm(const Node& node) {
  const int64_t addend = rank_of(node.input(2));
  return AxisFlow{
      .inputs = {node.int_or("transA", 0) != 0 ? Ints{kWorkedOn, 0} : Ints{0, kWorkedOn},
                 node.int_or("transB", 0) != 0 ? Ints{1, kWorkedOn} : Ints{kWorkedOn, 1}, counting(2 - addend, addend)},
      .outputs = {{0, 1}},
      .broadcasts = true};
}

// A letter is its own label. The axes of an ellipsis get those below a number that no letter has.
Ints einsum_labels(std::string term, int64_t rank) {
  constexpr int64_t kEndOfEllipsis = 1000;
  std::erase(term, ' ');
  const size_t dots = term.find("...");
  if (dots == std::string::npos) return {term.begin(), term.end()};
  const int64_t hidden = std::max<int64_t>(rank - (std::ssize(term) - 3), 0);
  const std::string before = term.substr(0, dots);
  const std::string after = term.substr(dots + 3);
  return joined(joined({before.begin(), before.end()}, counting(kEndOfEllipsis - hidden, hidden)),
                {after.begin(), after.end()});
}

Flow einsum(const Node& node) {
  const std::string equation = node.string_or("equation", "");
  const size_t arrow = equation.find("->");
  if (arrow == std::string::npos) return std::nullopt;
  AxisFlow flow{.outputs = {einsum_labels(equation.substr(arrow + 2), rank_of(node.output()))}, .broadcasts = true};
  for (const std::string& term : split(equation.substr(0, arrow), ','))
    flow.inputs.push_back(einsum_labels(term, rank_of(node.input(flow.inputs.size()))));
  return flow;
}

Flow gather(const Node& node) {
  const std::optional<int64_t> axis = read_axis(node, 0);
  if (!axis) return std::nullopt;
  const Ints before = first_numbers(*axis);
  const Ints picked = counting(*axis, rank_of(node.input(1)));
  const Ints after = counting(*axis + std::ssize(picked), rank_of(node.input(0)) - *axis - 1);
  return AxisFlow{{joined(joined(before, {kWorkedOn}), after), picked}, {first_numbers(rank_of(node.output()))}};
}

Flow gather_nd(const Node& node) {
  const int64_t shared = node.int_or("batch_dims", 0);
  const int64_t picks = rank_of(node.input(1)) - 1;
  const std::optional<int64_t> depth = picks < 0 ? std::nullopt : fixed_size(*node.input(1), picks);
  const int64_t rest = rank_of(node.output()) - picks;
  if (!depth || rest < 0 || shared < 0 || shared + *depth + rest != rank_of(node.input(0))) return std::nullopt;
  return AxisFlow{{joined(joined(first_numbers(shared), Ints(*depth, kWorkedOn)), counting(picks, rest)),
                   joined(first_numbers(picks), {kWorkedOn})},
                  {first_numbers(rank_of(node.output()))}};
}

Flow scatter_nd(const Node& node) {
  const int64_t picks = rank_of(node.input(1)) - 1;
  const int64_t rest = rank_of(node.input(2)) - picks;
  const int64_t depth = rank_of(node.input(0)) - rest;
  if (picks < 0 || rest < 0 || depth < 0) return std::nullopt;
  const Ints data = joined(Ints(depth, kWorkedOn), first_numbers(rest));
  return AxisFlow{{data, {}, joined(Ints(picks, kWorkedOn), first_numbers(rest))}, {data}};
}

Flow one_hot(const Node& node) {
  const std::optional<int64_t> axis = normalize_axis(node.int_or("axis", -1), rank_of(node.output()));
  if (!axis) return std::nullopt;
  const Ints indices = first_numbers(rank_of(node.input(0)));
  Ints result = indices;
  result.insert(result.begin() + *axis, kWorkedOn);
  return AxisFlow{{indices}, {result}};
}

Flow cumulative(const Node& node) {
  const Tensor* given = node.constant_input(1);
  const auto axis = given && given->count() == 1 ? normalize_axis(given->int_at(0), input_rank(node)) : std::nullopt;
  return axis ? working_along(node, {*axis}) : std::nullopt;
}

Flow flow_of_arithmetic(const Node& node, int64_t opset) {
  constexpr int64_t kSoftmaxAlongOneAxis = 13;
  if (is_elementwise(node) || node.is("PRelu")) return broadcasting(node, node.inputs().size());
  if (is_any(node, kElementwiseInFirst) || has_trait(node, Trait::Quantization)) return broadcasting(node, 1);
  if (is_any(node, "MatMul|MatMulInteger")) return matmul(node);
  if (node.is("Gemm")) return gemm(node);
  if (node.is("Einsum")) return einsum(node);
  if (node.is("CumSum")) return cumulative(node);
  if (node.is(kMicrosoftDomain, "MatMulNBits")) return working_along(node, {rank_of(node.input(0)) - 1});
  if (is_any(node, "Hardmax|LogSoftmax|Softmax"))
    return opset < kSoftmaxAlongOneAxis ? working_from_axis(node, 1) : working_along_axis(node, -1);
  if (is_any(node, "LayerNormalization|RMSNormalization|SimplifiedLayerNormalization"))
    return working_from_axis(node, -1);
  if (is_any(node, "LpNormalization|TopK")) return working_along_axis(node, -1);
  if (has_trait(node, Trait::Reduction)) {
    const std::optional<Reduction> reduction = read_reduce(node);
    return reduction ? reducing(node, *reduction) : std::nullopt;
  }
  const std::optional<int64_t> axis = has_trait(node, Trait::FindsExtreme) ? read_axis(node, 0) : std::nullopt;
  return axis ? reducing(node, {{*axis}, node.int_or("keepdims", 1) != 0}) : std::nullopt;
}

Flow flow_of_move(const Node& node) {
  const int64_t rank = rank_of(node.input(0));
  if (is_any(node, "Pad|Resize|Slice|Tile|Upsample")) return resizing(node);
  if (node.is("Concat")) return working_along_axis(node, 0, node.inputs().size());
  if (node.is("Split")) return working_along_axis(node, 0);
  if (is_any(node, "GatherElements|ScatterElements")) return working_along_axis(node, 0, node.inputs().size());
  if (node.is("Trilu") && rank >= 2) return working_along(node, {rank - 2, rank - 1});
  if (node.is("Gather")) return gather(node);
  if (node.is("GatherND")) return gather_nd(node);
  if (node.is("ScatterND")) return scatter_nd(node);
  if (node.is("OneHot")) return one_hot(node);
  const std::optional<Ints> perm = node.is("Transpose") ? read_perm(node) : std::nullopt;
  return perm ? Flow(AxisFlow{{first_numbers(rank)}, {*perm}}) : std::nullopt;
}

Flow flow_of_layer(const Node& node) {
  // A second output holds statistics over all samples, or positions among them.
  const bool has_one_output = node.outputs().size() == 1 || node.domain == "ai.onnx.ml";
  if (has_trait(node, Trait::Convolution)) return per_sample(node, {0, 3});
  if (has_one_output && (has_trait(node, Trait::Pool) || is_any(node, kPerSample))) return per_sample(node, {0});
  if (has_trait(node, Trait::Recurrent)) return recurrent(node);
  if (node.is("GridSample")) return per_sample(node, {0, 1});
  if (node.is("DeformConv")) return per_sample(node, {0, 2, 4});
  if (node.is("RotaryEmbedding")) return per_sample(node, node.input(3) ? Ints{0, 3} : Ints{0, 1, 2});
  if (is_any(node, "com.microsoft.SkipLayerNormalization|com.microsoft.SkipSimplifiedLayerNormalization"))
    return per_sample(node, {0, 1});
  return node.is("Attention") ? attention(node) : std::nullopt;
}

}  // namespace

std::optional<AxisFlow> axis_flow(const Node& node, int64_t opset) {
  const auto lacks_rank = [](const Value* value) { return value && !value->shape(); };
  if (!node.input(0) || std::ranges::any_of(node.inputs(), lacks_rank) ||
      std::ranges::any_of(node.outputs(), lacks_rank))
    return std::nullopt;
  if (Flow flow = flow_of_layer(node)) return flow;
  if (!node.output()) return std::nullopt;
  if (Flow flow = flow_of_arithmetic(node, opset)) return flow;
  return flow_of_move(node);
}

}  // namespace onnxvet::ir
