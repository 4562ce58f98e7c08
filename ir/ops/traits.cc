#include "ir/ops/traits.h"

#include <algorithm>
#include <unordered_set>

namespace onnxvet::ir {

bool is_any(const Node& node, std::initializer_list<std::string_view> ops) {
  return node.domain.empty() && std::find(ops.begin(), ops.end(), node.op) != ops.end();
}

bool is_custom(const Node& node) { return !node.domain.empty() && node.domain != "ai.onnx.ml"; }

bool is_elementwise(const Node& node) {
  static const std::unordered_set<std::string_view> ops = {"Abs",
                                                           "Acos",
                                                           "Acosh",
                                                           "Add",
                                                           "And",
                                                           "Asin",
                                                           "Asinh",
                                                           "Atan",
                                                           "Atanh",
                                                           "BitShift",
                                                           "BitwiseAnd",
                                                           "BitwiseNot",
                                                           "BitwiseOr",
                                                           "BitwiseXor",
                                                           "Cast",
                                                           "Ceil",
                                                           "Celu",
                                                           "Clip",
                                                           "Cos",
                                                           "Cosh",
                                                           "Div",
                                                           "Elu",
                                                           "Equal",
                                                           "Erf",
                                                           "Exp",
                                                           "Floor",
                                                           "Gelu",
                                                           "Greater",
                                                           "GreaterOrEqual",
                                                           "HardSigmoid",
                                                           "HardSwish",
                                                           "IsInf",
                                                           "IsNaN",
                                                           "LeakyRelu",
                                                           "Less",
                                                           "LessOrEqual",
                                                           "Log",
                                                           "Max",
                                                           "Mean",
                                                           "Min",
                                                           "Mish",
                                                           "Mod",
                                                           "Mul",
                                                           "Neg",
                                                           "Not",
                                                           "Or",
                                                           "Pow",
                                                           "Reciprocal",
                                                           "Relu",
                                                           "Round",
                                                           "Selu",
                                                           "Shrink",
                                                           "Sigmoid",
                                                           "Sign",
                                                           "Sin",
                                                           "Sinh",
                                                           "Softplus",
                                                           "Softsign",
                                                           "Sqrt",
                                                           "Sub",
                                                           "Sum",
                                                           "Swish",
                                                           "Tan",
                                                           "Tanh",
                                                           "ThresholdedRelu",
                                                           "Where",
                                                           "Xor"};
  // Before opset 7, `broadcast` aligned the operands in another way.
  return node.domain.empty() && ops.contains(node.op) && node.outputs().size() == 1 && node.output() &&
         !node.find_attribute("broadcast");
}

}  // namespace onnxvet::ir
