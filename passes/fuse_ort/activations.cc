#include "passes/common/gelu.h"
#include "passes/common/scalars.h"
#include "passes/fuse_ort/common.h"

namespace onnxvet::passes::fuse_ort {
namespace {

Rewrite fuse_gelu(const Match& m) {
  const auto form = read_gelu(m);
  if (!form) return form.declined();
  if (m.value("x")->rank() == 0) return decline("the kernels take no scalar");
  return replace_by(m, *form == GeluForm::Exact ? "Gelu" : "FastGelu", {m.value("x")});
}

Rewrite fuse_bias_gelu(const Match& m) {
  const auto biased = read_biased(m, *m.value("sum"));
  if (!biased) return decline("the addend is no bias of the last axis, or the sum is used elsewhere");
  if (auto why = why_no_kernel(m)) return decline(*why);
  const bool approximate = m.root().op == "FastGelu" || m.root().string_or("approximate", "none") == "tanh";
  Patch patch = m.patch();
  const Inputs inputs{add_unbiased(patch, *biased), biased->bias};
  return patch.replace(m.root().output(),
                       patch.add(approximate ? "com.microsoft.FastGelu" : "com.microsoft.BiasGelu", inputs));
}

Rewrite fuse_quick_gelu(const Match& m) {
  const auto alpha = m.has("scale") ? factor_of(m.node("scale"), m.value("x")) : 1.0;
  if (!alpha) return decline("the factor is no single number");
  return replace_by(m, "QuickGelu", {m.value("x")}, {{"alpha", static_cast<float>(*alpha)}});
}

}  // namespace

void add_activation_rules(Rules& rules) {
  add_rule(rules, "fuse-ort/gelu", "Replace the formula of Gelu by ONNX Runtime's Gelu or FastGelu", gelu_patterns(),
           fuse_gelu);
  add_rule(rules, "fuse-ort/bias-gelu", "Fuse a bias and a Gelu into BiasGelu or FastGelu",
           {"Gelu|com.microsoft.Gelu|com.microsoft.FastGelu(sum:&Add|Gemm(...))"}, fuse_bias_gelu);
  add_rule(rules, "fuse-ort/quick-gelu", "Replace x * Sigmoid(alpha * x) by QuickGelu",
           {"Mul(x, Sigmoid({scale:Mul(x, #k) | x}))"}, fuse_quick_gelu);
}

}  // namespace onnxvet::passes::fuse_ort
