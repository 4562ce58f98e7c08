// HardSigmoid, HardSwish and Mish, spelled out.
#include <cmath>

#include "ir/ops/readers.h"
#include "passes/common/guards.h"
#include "passes/common/scalars.h"
#include "passes/common/weights.h"
#include "passes/recognize/rules.h"

namespace onnxvet::passes::recognize {
namespace {

constexpr int64_t kHardSwishOpset = 14;
constexpr int64_t kMishOpset = 18;

// max(0, min(1, alpha * x + beta))
struct Ramp {
  double alpha;
  double beta;
};

// The factor of an optional Mul or Div `name`, which scales the value `input`.
std::optional<double> optional_factor(const Match& m, std::string_view name, std::string_view input) {
  return m.has(name) ? factor_of(m.node(name), m.value(input)) : 1.0;
}

// Reads outer * Clip(inner * x + shift, 0, 1 / outer), or the same with inner * (x + shift).
Checked<Ramp> read_ramp(const Match& m, std::optional<double> outer) {
  const Value* x = m.value("x");
  if (!is_single_or_half(*x)) return Unfit{kNotSingleOrHalf};
  const auto inner = optional_factor(m, "slope", m.has("shifted") ? "shifted" : "x");
  const auto shift = scalar_beside(m.value("shift"), x);
  const auto clamp = ir::read_clamp(m.node("clip"));
  if (!outer || !inner || !shift || !clamp) return Unfit{"a constant is no single number"};
  if (clamp->low != 0 || !(*outer > 0) || !is_about(clamp->high, 1 / *outer, x->dtype())) {
    return Unfit{"the result does not range from 0 to 1"};
  }
  const double height = clamp->high.value_or(1);
  const Ramp ramp{*inner / height, *shift * (m.has("shifted") ? *inner : 1) / height};
  if (!std::isnormal(static_cast<float>(ramp.alpha)) || !std::isfinite(static_cast<float>(ramp.beta))) {
    return Unfit{"the slope is zero or extreme"};
  }
  return ramp;
}

const Value* add_hard_sigmoid(Patch& patch, const Value* x, const Ramp& ramp) {
  return patch.add("HardSigmoid", {x},
                   {{"alpha", static_cast<float>(ramp.alpha)}, {"beta", static_cast<float>(ramp.beta)}});
}

Rewrite recognize_hard_sigmoid(const Match& m) {
  const auto ramp = read_ramp(m, optional_factor(m, "scale", "clip"));
  if (!ramp) return ramp.declined();
  Patch patch = m.patch();
  return patch.replace(m.root().output(), add_hard_sigmoid(patch, m.value("x"), *ramp));
}

// x * Clip(x + 3, 0, 6) / 6, where the division is not next to the Clip.
Rewrite recognize_hard_gate(const Match& m) {
  const auto ramp = read_ramp(m, factor_of(m.node("scale"), m.value(m.has("gated") ? "gated" : "x")));
  if (!ramp) return ramp.declined();
  Patch patch = m.patch();
  const Value* x = m.value("x");
  return patch.replace(m.root().output(), patch.add("Mul", {x, add_hard_sigmoid(patch, x, *ramp)}));
}

Rewrite replace_by(const Match& m, std::string_view op, int64_t since) {
  if (m.opset() < since) return decline(text("{} needs opset {}", op, since));
  if (!is_single_or_half(*m.value("x"))) return decline(kNotSingleOrHalf);
  if (reads_dequantized(m.root())) return decline(kQuantized);
  Patch patch = m.patch();
  return patch.replace(m.root().output(), patch.add(op, {m.value("x")}));
}

Rewrite recognize_hard_swish(const Match& m) {
  const Node& gate = m.node("gate");
  const ir::DType dtype = m.value("x")->dtype();
  if (!is_about(gate.float_or("alpha", 0.2F), 1.0 / 6, dtype) || !is_about(gate.float_or("beta", 0.5F), 0.5, dtype)) {
    return decline("the gate is not x / 6 + 1 / 2");
  }
  return replace_by(m, "HardSwish", kHardSwishOpset);
}

Rewrite recognize_mish(const Match& m) { return replace_by(m, "Mish", kMishOpset); }

}  // namespace

void add_activation_rules(Rules& rules) {
  const std::string clip = "clip:Clip(Add(x, #shift), ...)";
  rules.push_back({.name = "recognize/hard-sigmoid",
                   .summary = "Replace a shifted, clipped and scaled ramp by HardSigmoid",
                   .phase = Phase::Recognize,
                   .patterns = {"scale:Mul|Div(" + clip + ", #k)", "clip:Clip(Add(slope:Mul|Div(x, #j), #shift), ...)",
                                "clip:Clip(slope:Mul|Div(shifted:Add(x, #shift), #j), ...)"},
                   .rewrite = unless_rounded(recognize_hard_sigmoid, "x"),
                   .computes = true});
  rules.push_back(
      {.name = "recognize/hard-gate",
       .summary = "Replace x * Clip(x + 3, 0, 6) / 6 by x * HardSigmoid(x)",
       .phase = Phase::Recognize,
       .patterns = {"scale:Mul|Div(gated:Mul(x, " + clip + "), #k)", "Mul(scale:Mul|Div(x, #k), " + clip + ")"},
       .rewrite = unless_rounded(recognize_hard_gate, "x"),
       .computes = true});
  rules.push_back({.name = "recognize/hard-swish",
                   .summary = "Replace x * HardSigmoid(x) by HardSwish",
                   .phase = Phase::Recognize,
                   .patterns = {"Mul(x, gate:HardSigmoid(x))"},
                   .rewrite = recognize_hard_swish,
                   .computes = true});
  rules.push_back({.name = "recognize/mish",
                   .summary = "Replace x * Tanh(Softplus(x)) by Mish",
                   .phase = Phase::Recognize,
                   .patterns = {"Mul(x, Tanh(Softplus(x)))"},
                   .rewrite = recognize_mish,
                   .computes = true});
}

}  // namespace onnxvet::passes::recognize
