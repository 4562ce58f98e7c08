// ONNX Runtime's own operators for transformers.
#include "passes/fuse_ort/rules.h"

#include <algorithm>
#include <cmath>

#include "ir/ops/axes.h"
#include "ir/ops/operands.h"
#include "ir/ops/readers.h"
#include "passes/common/broadcasting.h"
#include "passes/common/gelu.h"
#include "passes/common/guards.h"
#include "passes/common/scalars.h"
#include "passes/common/weights.h"
#include "target/spec.h"

namespace onnxvet::passes {
namespace {

using ir::Ints;

// The CPU provider has these operators for float32 only.
std::optional<std::string> why_no_kernel(const Match& m) {
  if (m.root().output()->dtype() != ir::DType::Float32 || m.context().settings().fp16) return "the type is not float32";
  if (reads_dequantized(m.root())) return kQuantized;
  return std::nullopt;
}

Rewrite replace_by(const Match& m, const std::string& op, const Inputs& inputs, ir::Attributes attributes = {}) {
  if (auto why = why_no_kernel(m)) return decline(*why);
  Patch patch = m.patch();
  return patch.replace(m.root().output(), patch.add("com.microsoft." + op, inputs, std::move(attributes)));
}

// A MatMul, or a FusedMatMul with what it has taken in so far.
struct Product {
  Inputs operands;
  Ints transposed;
  double alpha;
};

Checked<Product> read_product(const Match& m, const Node& node) {
  if (reads_dequantized(node)) return Unfit{kQuantized};
  if (m.target().load_time_fusions.include(node)) return Unfit{target::kFusedAtLoad};
  if (ir::input_rank(node, 0).value_or(0) < 2 || ir::input_rank(node, 1).value_or(0) < 2)
    return Unfit{"an operand may be a vector"};
  if (node.int_or("transBatchA", 0) != 0 || node.int_or("transBatchB", 0) != 0) return Unfit{"it transposes the batch"};
  return Product{
      {node.input(0), node.input(1)}, {node.int_or("transA", 0), node.int_or("transB", 0)}, node.float_or("alpha", 1)};
}

// Where the first operand is transposed, ONNX Runtime cannot broadcast a batch axis of size 0.
bool may_broadcast_empty_batch(const Product& product) {
  if (!product.operands[0]->shape() || !product.operands[1]->shape()) return true;
  const ir::Shape& a = *product.operands[0]->shape();
  const ir::Shape& b = *product.operands[1]->shape();
  const auto may_be_empty = [](const ir::Dim& size) { return ir::bounds(size).low == 0; };
  return product.transposed[0] != 0 && !std::equal(a.begin(), a.end() - 2, b.begin(), b.end() - 2) &&
         std::any_of(a.begin(), a.end() - 2, may_be_empty);
}

Rewrite replace_by_product(const Match& m, const Product& product) {
  const auto alpha = static_cast<float>(product.alpha);
  if (!std::isnormal(alpha)) return decline("the factor is zero or extreme");
  if (may_broadcast_empty_batch(product)) return decline("a batch that may be empty is broadcast");
  return replace_by(m, "FusedMatMul", product.operands,
                    {{"transA", product.transposed[0]}, {"transB", product.transposed[1]}, {"alpha", alpha}});
}

Rewrite fuse_matmul_transpose(const Match& m) {
  const auto found = read_product(m, m.root());
  if (!found) return found.declined();
  const Node& transpose = m.node("transpose");
  if (reads_dequantized(transpose)) return decline(kQuantized);
  Ints swap = ir::first_numbers(transpose.output()->rank().value_or(2));
  std::swap(swap[swap.size() - 2], swap.back());
  if (ir::read_perm(transpose) != swap) return decline("it does not swap just the last two axes");
  Product product = *found;
  const size_t side = product.operands[0] == transpose.output() ? 0 : 1;
  product.operands[side] = m.value("x");
  product.transposed[side] = product.transposed[side] == 0 ? 1 : 0;
  return replace_by_product(m, product);
}

Rewrite fuse_matmul_scale(const Match& m) {
  const Node& scale = m.node("scale");
  const bool behind = &scale == &m.root();
  const auto found = read_product(m, behind ? m.node("x") : m.root());
  if (!found) return found.declined();
  const auto factor = factor_of(scale, m.value("x"));
  if (!factor) return decline("the factor is no single number");
  if (reads_dequantized(scale)) return decline(kQuantized);
  Product product = *found;
  product.alpha *= *factor;
  if (!behind) product.operands[product.operands[0] == scale.output() ? 0 : 1] = m.value("x");
  return replace_by_product(m, product);
}

Rewrite fuse_gelu(const Match& m) {
  const auto form = read_gelu(m);
  if (!form) return form.declined();
  return replace_by(m, *form == GeluForm::Exact ? "Gelu" : "FastGelu", {m.value("x")});
}

bool is_bias_of(const ir::Tensor& bias, const Value& x) {
  return bias.rank() == 1 && bias.count() > 0 && x.rank().value_or(0) > 0 && x.shape()->back() == bias.count();
}

Rewrite fuse_bias_gelu(const Match& m) {
  if (!is_bias_of(m.tensor("bias"), *m.value("x"))) return decline("the addend is no bias of the last axis");
  if (reads_dequantized(m.node("sum"))) return decline(kQuantized);
  const bool approximate = m.root().op == "FastGelu" || m.root().string_or("approximate", "none") == "tanh";
  return replace_by(m, approximate ? "FastGelu" : "BiasGelu", {m.value("x"), m.value("bias")});
}

Rewrite fuse_quick_gelu(const Match& m) {
  const auto alpha = m.has("scale") ? factor_of(m.node("scale"), m.value("x")) : 1.0;
  if (!alpha) return decline("the factor is no single number");
  return replace_by(m, "QuickGelu", {m.value("x")}, {{"alpha", static_cast<float>(*alpha)}});
}

Rewrite fuse_skip_layer_norm(const Match& m) {
  const Node& norm = m.root();
  const Value* x = m.value("x");
  const Value* skip = m.value("skip");
  if (reads_dequantized(m.node("sum"))) return decline(kQuantized);
  if (x->rank() != 3 || !same_shape(*x, *skip)) {
    return decline("the two terms are not both of one shape of rank 3");
  }
  if (ir::read_axis(norm, -1) != 2 || norm.outputs().size() != 1 || norm.float_or("epsilon", 0) < 0) {
    return decline("it is no plain normalization of the last axis");
  }
  for (const Value* parameter :
       Inputs{norm.input(ir::Normalization::kGain), norm.input(ir::Normalization::kBias), m.value("bias")}) {
    if (parameter && (!parameter->constant() || !is_bias_of(*parameter->constant(), *x))) {
      return decline("a parameter is no constant vector along the last axis");
    }
  }
  return replace_by(
      m, "SkipLayerNormalization",
      {x, skip, norm.input(ir::Normalization::kGain), norm.input(ir::Normalization::kBias), m.value("bias")},
      {{"epsilon", norm.float_or("epsilon", 1e-5F)}});
}

}  // namespace

void add_fuse_ort_rules(Rules& rules) {
  const auto add = [&](std::string name, std::string summary, std::vector<std::string> patterns, auto rewrite) {
    rules.push_back({.name = std::move(name),
                     .summary = std::move(summary),
                     .phase = Phase::TargetFuse,
                     .patterns = std::move(patterns),
                     .rewrite = std::move(rewrite),
                     .computes = true,
                     .domain = ir::kMicrosoftDomain});
  };
  const std::string product = "MatMul|com.microsoft.FusedMatMul";
  add("fuse-ort/matmul-transpose", "Fold the Transpose of an operand's last two axes into FusedMatMul",
      {product + "(transpose:Transpose(x), _)", product + "(_, transpose:Transpose(x))"}, fuse_matmul_transpose);
  add("fuse-ort/matmul-scale", "Fold a scalar Mul or Div beside a MatMul into FusedMatMul",
      {"scale:Mul|Div(x:" + product + "(_, _), #k)", product + "(scale:Mul|Div(x, #k), _)",
       product + "(_, scale:Mul|Div(x, #k))"},
      unless_rounded(fuse_matmul_scale));
  add("fuse-ort/gelu", "Replace the formula of Gelu by ONNX Runtime's Gelu or FastGelu", gelu_patterns(), fuse_gelu);
  add("fuse-ort/bias-gelu", "Fuse a bias and a Gelu into BiasGelu or FastGelu",
      {"Gelu|com.microsoft.Gelu|com.microsoft.FastGelu(sum:Add(x, #bias))"}, fuse_bias_gelu);
  add("fuse-ort/quick-gelu", "Replace x * Sigmoid(alpha * x) by QuickGelu", {"Mul(x, Sigmoid({scale:Mul(x, #k) | x}))"},
      fuse_quick_gelu);
  add("fuse-ort/skip-layer-norm", "Fuse a bias, a residual Add and a LayerNormalization into SkipLayerNormalization",
      {"LayerNormalization(sum:Add(Add(x, #bias), skip), #gain, ...)",
       "LayerNormalization(sum:Add(x, skip), #gain, ...)"},
      fuse_skip_layer_norm);
}

}  // namespace onnxvet::passes
