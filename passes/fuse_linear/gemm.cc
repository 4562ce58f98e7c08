// What Gemm can do beside multiplying: add, transpose, and scale.
#include <algorithm>

#include "passes/common/affine.h"
#include "passes/common/broadcasting.h"
#include "passes/common/dense.h"
#include "passes/common/parameters.h"
#include "passes/common/weights.h"
#include "passes/fuse_linear/rules.h"

namespace onnxvet::passes::fuse_linear {
namespace {

using ir::Ints;

constexpr int64_t kBroadcastingGemm = 7;
constexpr int64_t kOptionalAddend = 11;

// a @ b + c  ->  Gemm(a, b, c)
Rewrite fuse_addend(const Match& m) {
  const Node& product = m.node("product");
  const Value* addend = m.value("c");
  if (auto why = why_no_gemm(m, product)) return decline(*why);
  if (m.value("a")->rank() != 2 || m.value("b")->rank() != 2) return decline("Gemm takes only matrices");
  if (addend == product.output()) return decline("the product is added to itself");
  if (!broadcasts_into(*addend, *product.output())) return decline("the addend may be larger than the product");
  Patch patch = m.patch();
  const Inputs inputs{m.value("a"), m.value("b"), addend};
  const Value* gemm =
      product.is("Gemm") ? patch.add_like(product, inputs, {{"beta", 1.0F}}).output() : patch.add("Gemm", inputs);
  return patch.replace(m.root().output(), gemm);
}

// affine(x @ w + c)  ->  Gemm(x, w', c')
Rewrite fuse_affine(const Match& m) {
  const Node& product = m.node("product");
  const auto dense = read_dense(product);
  if (!dense) return dense.declined();
  if (auto why = why_no_gemm(m, product)) return decline(*why);
  if (product.output()->rank() != 2) return decline("Gemm takes only matrices");
  const auto affine = read_affine(m.root(), product.output(), {2, 1, {dense->outputs}}, m.opset());
  if (!affine) return affine.declined();
  const auto old_bias = read_bias(*dense);
  if (!old_bias) return old_bias.declined();
  const auto bias = finite_tensor(dense->dtype(), {dense->outputs}, affine->apply(*old_bias));
  if (!bias) return bias.declined();

  Patch patch = m.patch();
  Inputs inputs{product.input(0), dense->weight, patch.constant(*bias)};
  if (affine->scales()) {
    const auto weight = scale_outputs(*dense, affine->scale, m.context());
    if (!weight) return weight.declined();
    inputs[1] = patch.constant(*weight);
  }
  const Value* gemm =
      product.is("Gemm") ? patch.add_like(product, inputs, {{"beta", 1.0F}}).output() : patch.add("Gemm", inputs);
  return patch.replace(m.root().output(), gemm);
}

bool swaps_matrix_axes(const Node& transpose) { return read_perm(transpose) == Ints{1, 0}; }

int64_t toggled(const Node& product, std::string_view flag) { return product.int_or(flag, 0) == 0 ? 1 : 0; }

// Replaces the root by `product` as a Gemm of `inputs`.
Rewrite rebuild_as_gemm(const Match& m, const Node& product, const Inputs& inputs, const ir::Attributes& flags) {
  if (auto why = why_no_gemm(m, product)) return decline(*why);
  if (!swaps_matrix_axes(m.node("transpose")) || input_rank(product, 0) != 2 || input_rank(product, 1) != 2) {
    return decline("Gemm transposes only matrices");
  }
  if (product.is("MatMul") && m.opset() < kOptionalAddend) return decline("Gemm needs an addend at this opset");
  Patch patch = m.patch();
  const Value* gemm =
      product.is("Gemm") ? patch.add_like(product, inputs, flags).output() : patch.add("Gemm", inputs, flags);
  return patch.replace(m.root().output(), gemm);
}

Rewrite fuse_input_transpose(const Match& m) {
  const Node& product = m.root();
  if (reads_dequantized(m.node("transpose"))) return decline(kQuantized);
  const size_t side = product.input(0) == m.value("transpose") ? 0 : 1;
  const std::string flag = side == 0 ? "transA" : "transB";
  Inputs inputs(product.inputs().begin(), product.inputs().end());
  inputs[side] = m.value("x");
  return rebuild_as_gemm(m, product, inputs, {{flag, toggled(product, flag)}});
}

// (a @ b)'  ->  b' @ a'
Rewrite fuse_output_transpose(const Match& m) {
  const Node& product = m.node("product");
  if (m.value("b")->constant()) return decline("runtimes pack a weight ahead of time only on the right");
  return rebuild_as_gemm(m, product, {m.value("b"), m.value("a")},
                         {{"transA", toggled(product, "transB")}, {"transB", toggled(product, "transA")}});
}

bool ends_in(const Value& value, int64_t size) { return value.rank().value_or(0) > 0 && value.shape()->back() == size; }

// Reshapes that only make a Gemm's operand a matrix are not needed by MatMul.
Rewrite unflatten(const Match& m) {
  const Value* x = m.value("x");
  const Value* result = m.root().output();
  const Node& gemm = m.node("gemm");
  const auto dense = read_dense(gemm);
  if (!dense) return dense.declined();
  if (reads_dequantized(m.node("rows")) || m.opset() < kBroadcastingGemm) return decline("it must stay a Gemm");
  if (gemm.int_or("transA", 0) != 0 || dense->transposed || gemm.float_or("alpha", 1) != 1) {
    return decline("the Gemm transposes or scales");
  }
  if (!ends_in(*x, dense->inputs) || !ends_in(*result, dense->outputs) || x->rank() != result->rank() ||
      !std::equal(x->shape()->begin(), x->shape()->end() - 1, result->shape()->begin())) {
    return decline("the Reshapes do not undo each other");
  }
  const auto terms = read_bias(*dense);
  if (!terms) return terms.declined();
  const auto bias = finite_tensor(dense->dtype(), {dense->outputs}, *terms);
  if (!bias) return bias.declined();
  Patch patch = m.patch();
  const Value* product = patch.add("MatMul", {x, dense->weight});
  return patch.replace(result, gemm.input(2) ? patch.add("Add", {product, patch.constant(*bias)}) : product);
}

}  // namespace

std::optional<std::string> why_no_gemm(const Match& m, const Node& product) {
  const ir::DType dtype = product.output()->dtype();
  if (reads_dequantized(product)) return kQuantized;
  if (!ir::is_float(dtype) || dtype == ir::DType::BFloat16) return "runtimes have no Gemm for this type";
  if (m.opset() < kBroadcastingGemm) return "Gemm does not broadcast at this opset";
  return std::nullopt;
}

void add_gemm_rules(Rules& rules) {
  const auto add = [&](std::string name, std::string summary, std::vector<std::string> patterns, auto* rewrite) {
    rules.push_back({.name = std::move(name),
                     .summary = std::move(summary),
                     .phase = Phase::Fuse,
                     .patterns = std::move(patterns),
                     .rewrite = rewrite,
                     .computes = true});
  };
  add("fuse-linear/gemm", "Fuse a product of two matrices and an Add into Gemm", {"Add(product:MatMul|Gemm(a, b), c)"},
      fuse_addend);
  add("fuse-linear/bias", "Fold a constant Add or Sub into the bias of a Gemm",
      {"Add(product:Gemm(_, #w, ...), #k)", "Sub(product:MatMul|Gemm(_, #w, ...), #k)"}, fuse_affine);
  add("fuse-linear/batch-norm", "Fold a BatchNormalization into the Gemm or MatMul before it",
      {"BatchNormalization(product:MatMul|Gemm(_, #w, ...), ...)"}, fuse_affine);
  add("fuse-linear/input-transpose", "Fold the Transpose of an operand into Gemm",
      {"MatMul|Gemm(transpose:&Transpose(x), _, ...)", "MatMul|Gemm(_, transpose:&Transpose(x), ...)"},
      fuse_input_transpose);
  add("fuse-linear/output-transpose", "Fold the Transpose of a product into Gemm",
      {"transpose:Transpose(product:MatMul|Gemm(a, b))"}, fuse_output_transpose);
  add("fuse-linear/unflatten", "Replace Reshape, Gemm, Reshape by MatMul and Add",
      {"Reshape(gemm:Gemm(rows:Reshape|Flatten(x, ...), #w, ...), _)"}, unflatten);
}

}  // namespace onnxvet::passes::fuse_linear
