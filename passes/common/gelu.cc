#include "passes/common/gelu.h"

#include <cmath>
#include <numbers>

#include "passes/common/scalars.h"
#include "passes/common/weights.h"

namespace onnxvet::passes {
namespace {

constexpr double kCubicTerm = 0.044715;

// The factor of a Mul or a Div that the pattern has shown to have one constant operand.
std::optional<double> factor(const Match& m, std::string_view name) {
  const Node& node = m.node(name);
  return factor_of(node, node.input(node.constant_input(1) ? 0 : 1));
}

}  // namespace

std::vector<std::string> gelu_patterns() {
  const std::string exact = "Erf(narrow:Mul|Div(x, #root))";
  const std::string cubic = "{cubic:Mul({Pow(x, 3) | Mul(x, Mul(x, x))}, #c) | Mul(x, Mul(x, cubic:Mul(x, #c)))}";
  const std::string approximate = "Tanh(widen:Mul(Add(x, " + cubic + "), #root))";
  // The same polynomial with x factored out, as in "gelu_fast".
  const std::string factored = "Tanh(Mul(widen:Mul(x, #root), Add(Mul(x, cubic:Mul(x, #c)), #unit)))";
  // TensorFlow and JAX write erfc(-x / sqrt(2)), and ONNX has no Erfc.
  const std::string complement = "Sub(#one, Erf(narrow:Mul|Div(negated:Neg(x), #root)))";
  const std::string gate = "{Add({" + exact + " | " + approximate + " | " + factored + "}, #one) | " + complement + "}";
  return {"half:Mul|Div(Mul(x, " + gate + "), #h)", "Mul(half:Mul|Div(x, #h), " + gate + ")",
          "Mul(x, half:Mul|Div(" + gate + ", #h))"};
}

Checked<GeluForm> read_gelu(const Match& m) {
  const Value* x = m.value("x");
  if (!is_single_or_half(*x)) return Unfit{kNotSingleOrHalf};
  if (x->produced_by("DequantizeLinear")) return Unfit{kQuantized};
  const auto about = [x](std::optional<double> number, double wanted) { return is_about(number, wanted, x->dtype()); };
  const bool exact = m.has("narrow");
  const bool inner_fits = exact ? about(factor(m, "narrow"), 1 / std::numbers::sqrt2)
                                : about(factor(m, "widen"), std::sqrt(2 / std::numbers::pi)) &&
                                      about(factor(m, "cubic"), kCubicTerm) &&
                                      (!m.has("unit") || scalar_beside(m.value("unit"), x) == 1);
  if (!inner_fits || factor(m, "half") != 0.5 || scalar_beside(m.value("one"), x) != 1 ||
      m.root().output()->rank() != x->rank()) {
    return Unfit{"the constants are not Gelu's"};
  }
  return exact ? GeluForm::Exact : GeluForm::Tanh;
}

}  // namespace onnxvet::passes
