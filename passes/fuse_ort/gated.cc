// A gated activation whose two halves come from one product: value * activation(gate).
#include "ir/ops/axes.h"
#include "ir/ops/readers.h"
#include "ir/ops/traits.h"
#include "passes/common/broadcasting.h"
#include "passes/common/dense.h"
#include "passes/common/tensor_layout.h"
#include "passes/common/weights.h"
#include "passes/fuse_ort/common.h"
#include "target/ort/gated_gelu.h"
#include "target/spec.h"

namespace onnxvet::passes::fuse_ort {
namespace {

struct Halves {
  const Value* whole;
  int64_t width;  // of a half
  bool gate_is_first;
};

Checked<Halves> read_halves(const Match& m) {
  if (!m.value("gate")->produced_by("Split")) return Unfit{"no Split gives the gate"};
  const Node& split = m.node("gate");
  const Value* whole = split.input(0);
  const auto sizes = ir::read_split_sizes(split);
  if (m.value("value")->producer() != &split || m.value("value") == m.value("gate") || !sizes || sizes->size() != 2 ||
      sizes->front() != sizes->back() || ir::read_axis(split, 0) != whole->rank().value_or(0) - 1) {
    return Unfit{"value and gate are not the halves of the last axis"};
  }
  if (!m.value("value")->sole_user() || !m.value("gate")->sole_user()) return Unfit{"a half is used elsewhere"};
  if (auto why = why_no_kernel(m)) return Unfit{*why};
  return Halves{whole, sizes->front(), m.value("gate")->index() == 0};
}

bool is_exact_gelu(const Node& node) {
  return ir::is_any(node, "Gelu|com.microsoft.Gelu") && node.string_or("approximate", "none") == "none";
}

Rewrite fuse_bias_split_gelu(const Match& m) {
  const auto halves = read_halves(m);
  if (!halves) return halves.declined();
  if (!m.target().on_gpu) return decline("only the GPU has a kernel for it");
  const auto biased = read_biased(m, *halves->whole);
  if (!biased || halves->gate_is_first || !is_exact_gelu(m.node("activated")) || halves->whole->rank() != 3) {
    return decline("it is not a bias, a Split and an exact Gelu of the second half, in three axes");
  }
  if (!target::has_gated_gelu_kernel(2 * halves->width)) return decline("the kernel is not built for this width");
  Patch patch = m.patch();
  const Value* fused = patch.add("com.microsoft.BiasSplitGelu", {add_unbiased(patch, *biased), biased->bias});
  return patch.replace(m.root().output(), fused);
}

// One product that gives both side by side, if each is a MatMul of the same rows. Else null.
const Value* add_joint_product(const Match& m, Patch& patch, const Value& gate, const Value& value) {
  std::vector<ir::Tensor> weights;
  for (const Value* part : {&gate, &value}) {
    const Node* product = part->sole_user() ? part->produced_by("MatMul") : nullptr;
    if (!product || !read_dense(*product) || product->input(0) != gate.producer()->input(0) ||
        too_costly_to_copy(*product->input(1), m.context())) {
      return nullptr;
    }
    weights.push_back(*product->constant_input(1));
  }
  return patch.add("MatMul", {gate.producer()->input(0), patch.constant(concat(weights, 1))});
}

// The operator takes the two halves apart itself where the gate comes first.
Rewrite fuse_gated_swish(const Match& m) {
  const Value* gate = m.value("gate");
  const Value* value = m.value("value");
  if (!m.target().on_gpu) return decline("only the GPU has a kernel for it");
  if (gate->rank().value_or(0) < 1 || !ir::fixed_size(*gate, *gate->rank() - 1) || !same_shape(*gate, *value) ||
      m.opset() < 11) {
    return decline("gate and value differ in shape");
  }
  if (auto why = why_no_kernel(m)) return decline(*why);
  Patch patch = m.patch();
  const auto halves = read_halves(m);
  const Value* both = halves && halves->gate_is_first ? halves->whole : add_joint_product(m, patch, *gate, *value);
  const float alpha = m.node("activated").float_or("alpha", 1.702F);
  return patch.replace(m.root().output(), patch.add("com.microsoft.SwiGLU", both ? Inputs{both} : Inputs{gate, value},
                                                    {{"activation_alpha", alpha}}));
}

// Two products spare the Split its copy, and let the gate's bias join its Gelu.
Rewrite separate_products(const Match& m) {
  const auto halves = read_halves(m);
  if (!halves) return halves.declined();
  const Node& activation = m.node("activated");
  const auto biased = read_biased(m, *halves->whole);
  const Value* product = biased ? biased->adder->input(biased->adder->input(1) == biased->bias ? 0 : 1) : halves->whole;
  const Node* matmul =
      product->sole_user() && (!biased || biased->adder->is("Add")) ? product->produced_by("MatMul") : nullptr;
  if (!matmul) return decline("no MatMul of its own gives the halves");
  const auto dense = read_dense(*matmul);
  if (!dense) return dense.declined();
  if (too_costly_to_copy(*dense->weight, m.context())) return decline(kSharedWeight);
  if (biased && !is_exact_gelu(activation)) return decline("the activation takes no bias");
  Patch patch = m.patch();
  const auto half = [&](const Value* constant, bool of_gate) {
    const ir::Tensor& tensor = *constant->constant();
    return patch.constant(
        narrow(tensor, tensor.rank() - 1, of_gate == halves->gate_is_first ? 0 : halves->width, halves->width));
  };
  const Value* value = patch.add("MatMul", {matmul->input(0), half(dense->weight, false)});
  const Value* gate = patch.add("MatMul", {matmul->input(0), half(dense->weight, true)});
  if (biased) value = patch.add("Add", {value, half(biased->bias, false)});
  gate = biased ? patch.add("com.microsoft.BiasGelu", {gate, half(biased->bias, true)})
                : patch.add_like(activation, {gate}).output();
  return patch.replace(m.root().output(), patch.add("Mul", {value, gate}));
}

}  // namespace

void add_gated_rules(Rules& rules) {
  const std::vector<std::string> patterns = {
      "Mul(value, activated:Gelu|com.microsoft.Gelu|com.microsoft.FastGelu|com.microsoft.QuickGelu(gate))"};
  add_rule(rules, "fuse-ort/bias-split-gelu", "Fuse a bias, a Split and a gated Gelu into BiasSplitGelu", patterns,
           fuse_bias_split_gelu);
  add_rule(rules, "fuse-ort/swiglu", "Fuse a Split, a Swish and the Mul that it gates into SwiGLU",
           {"Mul(value, activated:com.microsoft.QuickGelu(gate))"}, fuse_gated_swish);
  // The provider fuses all but the products at load, and this costs the model its CPU fallback.
  rules.back().on_by_default = false;
  add_rule(rules, "fuse-ort/gated-products", "Give each half of a gated activation its own MatMul, in place of a Split",
           patterns, separate_products);
}

}  // namespace onnxvet::passes::fuse_ort
