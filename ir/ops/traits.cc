#include "ir/ops/traits.h"

#include <algorithm>
#include <unordered_map>

#include "support/text.h"

namespace onnxvet::ir {
namespace {

using enum Trait;

class Traits {
 public:
  constexpr Traits(std::initializer_list<Trait> traits) {
    for (const Trait trait : traits) bits_ |= bit(trait);
  }
  bool has(Trait trait) const { return (bits_ & bit(trait)) != 0; }

 private:
  static constexpr uint32_t bit(Trait trait) { return 1U << static_cast<int>(trait); }
  uint32_t bits_ = 0;
};

struct Row {
  std::string_view name;
  Traits traits;
};

// In alphabetical order. An operator without a trait needs no row.
constexpr Row kOperators[] = {
    {"Abs", {Elementwise, RoundsNothing}},
    {"Acos", {Elementwise}},
    {"Acosh", {Elementwise}},
    {"Add", {Elementwise, Commutative}},
    {"And", {Elementwise, Commutative}},
    {"ArgMax", {RoundsNothing, FindsExtreme}},
    {"ArgMin", {RoundsNothing, FindsExtreme}},
    {"Asin", {Elementwise}},
    {"Asinh", {Elementwise}},
    {"Atan", {Elementwise}},
    {"Atanh", {Elementwise}},
    {"AveragePool", {Pool}},
    {"Bernoulli", {Generator}},
    {"BitShift", {Elementwise}},
    {"BitwiseAnd", {Elementwise, Commutative}},
    {"BitwiseNot", {Elementwise}},
    {"BitwiseOr", {Elementwise, Commutative}},
    {"BitwiseXor", {Elementwise, Commutative}},
    {"Cast", {Elementwise}},
    {"Ceil", {Elementwise, RoundsNothing}},
    {"Celu", {Elementwise}},
    {"Clip", {Elementwise}},
    {"Compress", {MovesData}},
    {"Concat", {MovesData}},
    {"Conv", {Convolution}},
    {"ConvTranspose", {Convolution}},
    {"Cos", {Elementwise}},
    {"Cosh", {Elementwise}},
    {"DepthToSpace", {MovesData}},
    {"DequantizeLinear", {Quantization}},
    {"Div", {Elementwise}},
    {"Dropout", {MovesData}},
    {"Elu", {Elementwise}},
    {"Equal", {Elementwise, Commutative, Comparison, RoundsNothing}},
    {"Erf", {Elementwise}},
    {"Exp", {Elementwise}},
    {"Expand", {MovesData}},
    {"Expm1", {Elementwise}},
    {"Flatten", {View, MovesData}},
    {"Floor", {Elementwise, RoundsNothing}},
    {"GRU", {Recurrent}},
    {"Gather", {MovesData}},
    {"GatherElements", {MovesData}},
    {"GatherND", {MovesData}},
    {"Gelu", {Elementwise}},
    {"Greater", {Elementwise, Comparison, RoundsNothing}},
    {"GreaterOrEqual", {Elementwise, Comparison, RoundsNothing}},
    {"HardSigmoid", {Elementwise}},
    {"HardSwish", {Elementwise}},
    {"Identity", {MovesData}},
    {"IsInf", {Elementwise, RoundsNothing}},
    {"IsNaN", {Elementwise, RoundsNothing}},
    {"LSTM", {Recurrent}},
    {"LeakyRelu", {Elementwise}},
    {"Less", {Elementwise, Comparison, RoundsNothing}},
    {"LessOrEqual", {Elementwise, Comparison, RoundsNothing}},
    {"Log", {Elementwise}},
    {"Log1p", {Elementwise}},
    {"LpPool", {Pool}},
    {"Max", {Elementwise, Commutative}},
    {"MaxPool", {Pool}},
    {"Mean", {Elementwise, Commutative}},
    {"Min", {Elementwise, Commutative}},
    {"Mish", {Elementwise}},
    {"Mod", {Elementwise}},
    {"Mul", {Elementwise, Commutative}},
    {"Multinomial", {Generator}},
    {"Neg", {Elementwise, RoundsNothing}},
    {"NonZero", {RoundsNothing}},
    {"Not", {Elementwise}},
    {"Or", {Elementwise, Commutative}},
    {"Pad", {MovesData}},
    {"Pow", {Elementwise}},
    {"QuantizeLinear", {Quantization}},
    {"RNN", {Recurrent}},
    {"RandomNormal", {Generator}},
    {"RandomNormalLike", {Generator}},
    {"RandomUniform", {Generator}},
    {"RandomUniformLike", {Generator}},
    {"Reciprocal", {Elementwise}},
    {"ReduceL1", {Reduction}},
    {"ReduceL2", {Reduction}},
    {"ReduceLogSum", {Reduction}},
    {"ReduceLogSumExp", {Reduction}},
    {"ReduceMax", {RoundsNothing, Reduction}},
    {"ReduceMean", {Reduction}},
    {"ReduceMin", {RoundsNothing, Reduction}},
    {"ReduceProd", {Reduction}},
    {"ReduceSum", {Reduction}},
    {"ReduceSumSquare", {Reduction}},
    {"Relu", {Elementwise, RoundsNothing}},
    {"Reshape", {View, MovesData}},
    {"Round", {Elementwise, RoundsNothing}},
    {"ScatterElements", {MovesData}},
    {"ScatterND", {MovesData}},
    {"Selu", {Elementwise}},
    {"Shape", {ReadsShape}},
    {"Shrink", {Elementwise}},
    {"Sigmoid", {Elementwise}},
    {"Sign", {Elementwise, RoundsNothing}},
    {"Sin", {Elementwise}},
    {"Sinh", {Elementwise}},
    {"Size", {ReadsShape}},
    {"Slice", {MovesData}},
    {"Softplus", {Elementwise}},
    {"Softsign", {Elementwise}},
    {"SpaceToDepth", {MovesData}},
    {"Split", {MovesData}},
    {"Sqrt", {Elementwise}},
    {"Squeeze", {View, MovesData}},
    {"Sub", {Elementwise}},
    {"Sum", {Elementwise, Commutative}},
    {"Swish", {Elementwise}},
    {"Tan", {Elementwise}},
    {"Tanh", {Elementwise}},
    {"ThresholdedRelu", {Elementwise}},
    {"Tile", {MovesData}},
    {"TopK", {RoundsNothing}},
    {"Transpose", {MovesData}},
    {"Trilu", {MovesData}},
    {"Unique", {RoundsNothing}},
    {"Unsqueeze", {View, MovesData}},
    {"Where", {Elementwise, MovesData}},
    {"Xor", {Elementwise, Commutative}},
    {"com.microsoft.DequantizeLinear", {Quantization}},
    {"com.microsoft.FusedConv", {Convolution}},
    {"com.microsoft.QuantizeLinear", {Quantization}},
};

// "com.microsoft.Gelu" gives "Gelu".
std::string_view without_domain(std::string_view name) { return name.substr(name.rfind('.') + 1); }

bool is_named(const Node& node, std::string_view name) {
  const size_t dot = name.rfind('.');
  return dot == std::string_view::npos ? node.is(name) : node.is(name.substr(0, dot), name.substr(dot + 1));
}

}  // namespace

bool has_trait(const Node& node, Trait trait) {
  static const auto by_op = [] {
    std::unordered_multimap<std::string_view, const Row*> index;
    for (const Row& row : kOperators) index.emplace(without_domain(row.name), &row);
    return index;
  }();
  const auto [first, last] = by_op.equal_range(node.op);
  return std::any_of(first, last, [&](const auto& entry) {
    return entry.second->traits.has(trait) && is_named(node, entry.second->name);
  });
}

bool is_any(const Node& node, std::string_view set) {
  for (size_t start = 0; start < set.size();) {
    const size_t end = std::min(set.find('|', start), set.size());
    if (is_named(node, set.substr(start, end - start))) return true;
    start = end + 1;
  }
  return false;
}

std::vector<std::string> operators_in(std::string_view set) { return split(set, '|'); }

std::string operators_with(Trait trait) {
  std::vector<std::string> names;
  for (const Row& row : kOperators) {
    if (row.traits.has(trait)) names.emplace_back(row.name);
  }
  return join(names, "|");
}

bool is_custom(const Node& node) { return !node.domain.empty() && node.domain != "ai.onnx.ml"; }

bool is_elementwise(const Node& node) {
  // Before opset 7, `broadcast` aligned the operands in another way.
  return has_trait(node, Elementwise) && node.outputs().size() == 1 && node.output() &&
         !node.find_attribute("broadcast");
}

}  // namespace onnxvet::ir
