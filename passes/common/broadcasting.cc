#include "passes/common/broadcasting.h"

#include <algorithm>
#include <unordered_set>

namespace onnxvet::passes {

bool is_elementwise(const ir::Node& node) {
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

bool same_shape(const ir::Value& a, const ir::Value& b) { return a.shape() && b.shape() && *a.shape() == *b.shape(); }

bool broadcasts_into(const ir::Value& operand, const ir::Value& data) {
  if (operand.rank() == 0) return true;
  if (!operand.shape() || !data.shape() || operand.rank() > data.rank()) return false;
  return std::equal(operand.shape()->rbegin(), operand.shape()->rend(), data.shape()->rbegin(),
                    [](const ir::Dim& size, const ir::Dim& target) { return size == 1 || size == target; });
}

}  // namespace onnxvet::passes
