#include "passes/common/gelu.h"

#include <numbers>

#include "passes/recognize/rules.h"

namespace onnxvet::passes::recognize {
namespace {

constexpr int64_t kGeluOpset = 20;

Rewrite recognize_gelu(const Match& m) {
  const auto form = read_gelu(m);
  if (!form) return form.declined();
  if (m.opset() < kGeluOpset) return decline("Gelu needs opset 20");
  ir::Attributes attributes;
  if (*form == GeluForm::Tanh) attributes.push_back({"approximate", std::string("tanh")});
  Patch patch = m.patch();
  return patch.replace(m.root().output(), patch.add("Gelu", {m.value("x")}, std::move(attributes)));
}

// ONNX Runtime fuses (x * (Erf(x / sqrt(2)) + 1)) * 0.5, but not x * (0.5 * (..)), nor x * sqrt(0.5) within.
Rewrite order_gelu(const Match& m) {
  const auto form = read_gelu(m);
  if (!form) return form.declined();
  if (m.opset() >= kGeluOpset || *form != GeluForm::Exact) return decline("only the spelled-out exact Gelu is ordered");
  const Value* x = m.value("x");
  const Node& half = m.node("half");
  const bool halves_gate = &half != &m.root() && half.input(0) != x && half.input(1) != x;
  if (!halves_gate && half.is("Mul") && m.node("narrow").is("Div") && !m.has("negated"))
    return decline("it is in order");
  Patch patch = m.patch();
  const Value* erf = patch.add("Erf", {patch.add("Div", {x, patch.scalar(x->dtype(), std::numbers::sqrt2)})});
  const Value* gated = patch.add("Mul", {x, patch.add("Add", {erf, patch.scalar(x->dtype(), 1)})});
  return patch.replace(m.root().output(), patch.add("Mul", {gated, patch.scalar(x->dtype(), 0.5)}));
}

}  // namespace

void add_gelu_rules(Rules& rules) {
  rules.push_back({.name = "recognize/gelu",
                   .summary = "Replace the formula of Gelu, exact or with Tanh, by the operator",
                   .phase = Phase::Recognize,
                   .patterns = gelu_patterns(),
                   .rewrite = recognize_gelu,
                   .computes = true});
  rules.push_back({.name = "recognize/gelu-order",
                   .summary = "Below opset 20, write Gelu's formula in the order that runtimes fuse",
                   .phase = Phase::Recognize,
                   .patterns = gelu_patterns(),
                   .rewrite = order_gelu,
                   .computes = true});
}

}  // namespace onnxvet::passes::recognize
