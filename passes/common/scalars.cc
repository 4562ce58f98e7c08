#include "passes/common/scalars.h"

#include <cmath>

namespace onnxvet::passes {

std::optional<double> scalar_beside(const ir::Value* constant, const ir::Value* x) {
  const ir::Tensor* tensor = constant ? constant->constant() : nullptr;
  if (!tensor || tensor->count() != 1 || !ir::is_numeric(tensor->dtype())) return std::nullopt;
  if (tensor->rank() > x->rank().value_or(0)) return std::nullopt;
  return tensor->at(0);
}

std::optional<double> factor_of(const ir::Node& node, const ir::Value* x) {
  const bool x_first = node.input(0) == x;
  const auto number = scalar_beside(node.input(x_first ? 1 : 0), x);
  if (!number || !ir::is_float(x->dtype())) return std::nullopt;
  if (node.is("Mul")) return number;
  if (node.is("Div") && x_first && *number != 0) return 1 / *number;
  return std::nullopt;
}

bool is_about(std::optional<double> number, double wanted, ir::DType dtype) {
  const double tolerance = ir::size_of(dtype) == 2 ? 1e-3 : 1e-5;
  return number && std::abs(*number - wanted) <= tolerance * std::abs(wanted);
}

}  // namespace onnxvet::passes
