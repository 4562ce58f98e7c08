#include <algorithm>
#include <cmath>

#include "ir/ops/axes.h"
#include "ir/ops/readers.h"
#include "passes/common/dense.h"
#include "passes/common/guards.h"
#include "passes/common/scalars.h"
#include "passes/common/tensor_layout.h"
#include "passes/common/weights.h"
#include "passes/fuse_ort/common.h"
#include "target/spec.h"

namespace onnxvet::passes::fuse_ort {
namespace {

using ir::Ints;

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

Rewrite transpose_weight(const Match& m) {
  if (!m.target().on_gpu) return decline("only the GPU gains from it");
  const auto product = read_product(m, m.root());
  if (!product) return product.declined();
  if (m.tensor("w").rank() != 2) return decline("the weight is no matrix");
  if (too_costly_to_copy(*m.value("w"), m.context())) return decline(kSharedWeight);
  if (auto why = why_no_kernel(m)) return decline(*why);
  Patch patch = m.patch();
  const Inputs operands{m.root().input(0), patch.constant(transpose(m.tensor("w"), {1, 0}))};
  return patch.replace(m.root().output(), patch.add("com.microsoft.FusedMatMul", operands, {{"transB", int64_t{1}}}));
}

// Only a Gemm needs its operand as a matrix. These two were Gemms until their biases moved on.
Rewrite unflatten_layer(const Match& m) {
  const Value* x = m.value("x");
  const Value* result = m.root().output();
  if (m.tensor("w").rank() != 2 || m.tensor("v").rank() != 2) return decline("a weight is no matrix");
  if (reads_dequantized(m.node("rows"))) return decline(kQuantized);
  if (x->rank().value_or(0) < 2 || !keeps_rows(*x, m.tensor("w").dims()[0], *result, m.tensor("v").dims()[1]))
    return decline("the Reshapes do not undo each other");
  Patch patch = m.patch();
  const Value* hidden = patch.add("MatMul", {x, m.value("w")});
  const Value* active = patch.add_like(m.node("gelu"), {hidden, m.value("bias")}).output();
  return patch.replace(result, patch.add("MatMul", {active, m.value("v")}));
}

}  // namespace

void add_product_rules(Rules& rules) {
  const std::string product = "MatMul|com.microsoft.FusedMatMul";
  add_rule(rules, "fuse-ort/matmul-transpose", "Fold the Transpose of an operand's last two axes into FusedMatMul",
           {product + "(transpose:Transpose(x), _)", product + "(_, transpose:Transpose(x))"}, fuse_matmul_transpose);
  add_rule(rules, "fuse-ort/matmul-scale", "Fold a scalar Mul or Div beside a MatMul into FusedMatMul",
           {"scale:Mul|Div(x:" + product + "(_, _), #k)", product + "(scale:Mul|Div(x, #k), _)",
            product + "(_, scale:Mul|Div(x, #k))"},
           unless_rounded(fuse_matmul_scale));
  add_rule(rules, "fuse-ort/unflatten-layer", "Drop the Reshapes around two MatMuls and the Gelu between them",
           {"Reshape(MatMul(gelu:com.microsoft.BiasGelu|com.microsoft.FastGelu(MatMul(rows:Reshape|Flatten(x, ...), "
            "#w), #bias), #v), _)"},
           unflatten_layer);
  add_rule(rules, "fuse-ort/transposed-weight",
           "Store a MatMul's weight by columns, for which cuBLAS has other kernels", {"MatMul(_, #w)"},
           transpose_weight);
  // It waits for the rules that look for a MatMul.
  rules.back().phase = Phase::Weights;
  rules.back().on_by_default = false;
}

}  // namespace onnxvet::passes::fuse_ort
