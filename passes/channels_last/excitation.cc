// The two Gemms of a squeeze-and-excitation block are all latency. The provider writes a Gemm's bias in a launch of
// its own, and cuBLAS is slow at odd widths. So the hidden layer is padded, and one new unit is constant: its row of
// the second weight is the bias.
#include "passes/channels_last/rules.h"
#include "passes/common/dense.h"

namespace onnxvet::passes::channels_last {

Rewrite write_excitation(const Match& m) {
  constexpr double kLevel = 32;  // which a Relu and a Swish leave as it is
  constexpr int64_t kAlignment = 8;
  const Node& activation = m.node("activation");
  const auto is_plain = [](const Node& gemm) { return gemm.attributes.empty() && read_dense(gemm); };
  if (auto why = why_no_kernel(m)) return decline(*why);
  if (!is_plain(m.node("squeeze")) || !is_plain(m.root()) || activation.float_or("alpha", 1) < 1)
    return decline("it is no plain pair of layers");
  const ir::Ints& down = m.tensor("w").dims();
  const ir::Ints& up = m.tensor("v").dims();
  if (m.tensor("first").dims() != ir::Ints{down[1]} || m.tensor("second").dims() != ir::Ints{up[1]} ||
      m.root().input(0)->facts.shape != m.value("squeeze")->facts.shape) {
    return decline("a bias is no vector, or the rows are regrouped");
  }
  const HiddenLayer wider = with_constant_unit({m.tensor("w"), m.tensor("first"), m.tensor("v")}, m.tensor("second"),
                                               kLevel, kAlignment - (down[1] % kAlignment));
  Patch patch = m.patch();
  const Value* hidden = patch.add("Gemm", {m.value("x"), patch.constant(wider.first), patch.constant(wider.bias)});
  const Value* active = patch.add_like(activation, {hidden}).output();
  return patch.replace(m.root().output(), patch.add("MatMul", {active, patch.constant(wider.second)}));
}

}  // namespace onnxvet::passes::channels_last
