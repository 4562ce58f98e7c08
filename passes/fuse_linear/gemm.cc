// What Gemm can do beside multiplying: add, transpose, and scale.
#include <algorithm>

#include "ir/ops/axes.h"
#include "ir/ops/operands.h"
#include "ir/ops/readers.h"
#include "passes/common/affine.h"
#include "passes/common/broadcasting.h"
#include "passes/common/dense.h"
#include "passes/common/guards.h"
#include "passes/common/tensor_layout.h"
#include "passes/common/tensor_math.h"
#include "passes/common/weights.h"
#include "passes/fuse_linear/rules.h"

namespace onnxvet::passes::fuse_linear {
namespace {

using ir::Ints;

constexpr uint64_t kSmallAddend = 4 << 10;  // bytes

// Before opset 11 a Gemm must have an addend, so exporters give it zeros, or a beta of zero.
bool adds_nothing(const Node& product) {
  const ir::Tensor* addend = product.constant_input(ir::Gemm::kAddend);
  if (!addend) return !product.input(ir::Gemm::kAddend);
  return addend->uniform_value() == 0 || (product.float_or("beta", 1) == 0 && all_finite(*addend));
}

// a @ b + c  ->  Gemm(a, b, c)
Rewrite fuse_addend(const Match& m) {
  const Node& product = m.node("product");
  const Value* addend = m.value("c");
  if (auto why = why_no_gemm(m, product)) return decline(*why);
  if (!adds_nothing(product)) return decline("the Gemm has an addend already");
  if (m.value("a")->rank() != 2 || m.value("b")->rank() != 2) return decline("Gemm takes only matrices");
  if (addend == product.output()) return decline("the product is added to itself");
  if (!broadcasts_into(*addend, *product.output())) return decline("the addend may be larger than the product");
  Patch patch = m.patch();
  const Inputs inputs{m.value("a"), m.value("b"), addend};
  const bool subtracts = m.root().is("Sub");
  const bool product_first = m.root().input(0) == product.output();
  ir::Attributes factors;
  if (subtracts && !product_first) factors.push_back({"alpha", -product.float_or("alpha", 1)});
  if (subtracts || product.is("Gemm")) factors.push_back({"beta", subtracts && product_first ? -1.0F : 1.0F});
  return patch.replace(m.root().output(), add_gemm(patch, product, inputs, factors));
}

// Gemm(a, b, c) + k  ->  Gemm(a, b, beta * c + k), whatever the shapes of the two constants.
Rewrite join_addends(const Match& m) {
  const Node& gemm = m.node("product");
  const ir::Tensor& own = m.tensor("c");
  const ir::Tensor& other = m.tensor("k");
  if (auto why = why_no_gemm(m, gemm)) return decline(*why);
  if (!broadcasts_into(*m.value("k"), *gemm.output())) return decline("the addend may be larger than the product");
  const auto dims = broadcast_dims(own.dims(), other.dims());
  if (!dims || other.dtype() != own.dtype()) return decline("the addends do not fit each other");
  const bool subtracts = m.root().is("Sub");
  const double product_sign = subtracts && m.root().input(0) != gemm.output() ? -1 : 1;
  const double other_sign = subtracts ? -product_sign : 1;
  const uint64_t largest = std::max<uint64_t>({own.bytes().size(), other.bytes().size(), kSmallAddend});
  if (ir::element_count(*dims).value_or(INT64_MAX) > static_cast<int64_t>(largest / ir::size_of(own.dtype())) ||
      too_costly_to_copy(*m.value("c"), m.context()) || too_costly_to_copy(*m.value("k"), m.context())) {
    return decline("the sum of the addends would grow the file");
  }
  std::vector<double> terms = broadcast_to(own, *dims).doubles();
  const std::vector<double> more = broadcast_to(other, *dims).doubles();
  const double beta = product_sign * gemm.float_or("beta", 1);
  for (size_t i = 0; i < terms.size(); ++i) terms[i] = (beta * terms[i]) + (other_sign * more[i]);
  const auto sum = finite_tensor(own.dtype(), *dims, terms);
  if (!sum) return sum.declined();
  ir::Attributes factors{{"beta", 1.0F}};
  if (product_sign < 0) factors.push_back({"alpha", -gemm.float_or("alpha", 1)});
  Patch patch = m.patch();
  return patch.replace(m.root().output(),
                       add_gemm(patch, gemm, {gemm.input(0), gemm.input(1), patch.constant(*sum)}, factors));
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
  ir::Attributes changed;
  if (product.is("Gemm")) changed.push_back({"beta", 1.0F});
  return patch.replace(m.root().output(), add_gemm(patch, product, inputs, changed));
}

bool swaps_matrix_axes(const Node& transpose) { return ir::read_perm(transpose) == Ints{1, 0}; }

int64_t toggled(const Node& product, std::string_view flag) { return product.int_or(flag, 0) == 0 ? 1 : 0; }

// Replaces the root by `product` as a Gemm of `inputs`.
Rewrite rebuild_as_gemm(const Match& m, const Node& product, const Inputs& inputs, const ir::Attributes& flags) {
  if (auto why = why_no_gemm(m, product)) return decline(*why);
  if (!swaps_matrix_axes(m.node("transpose")) || ir::input_rank(product, 0) != 2 || ir::input_rank(product, 1) != 2) {
    return decline("Gemm transposes only matrices");
  }
  if (product.is("MatMul") && m.opset() < kOptionalAddend) return decline("Gemm needs an addend at this opset");
  Patch patch = m.patch();
  return patch.replace(m.root().output(), add_gemm(patch, product, inputs, flags));
}

// Transpose(x) @ b  ->  Gemm(x, b, transA=1), and likewise on the right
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
  const ir::Tensor* weight = m.value("b")->constant();
  if (weight && !is_affordable(*weight, m.context()))
    return decline("runtimes pack a weight ahead of time only on the right");
  return rebuild_as_gemm(m, product, {m.value("b"), m.value("a")},
                         {{"transA", toggled(product, "transB")}, {"transB", toggled(product, "transA")}});
}

// Reshape(Gemm(Reshape(x), w, c))  ->  x @ w + c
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
  if (!keeps_rows(*x, dense->inputs, *result, dense->outputs)) return decline("the Reshapes do not undo each other");
  const auto terms = read_bias(*dense);
  if (!terms) return terms.declined();
  const auto bias = finite_tensor(dense->dtype(), {dense->outputs}, *terms);
  if (!bias) return bias.declined();
  Patch patch = m.patch();
  const Value* product = patch.add("MatMul", {x, dense->weight});
  return patch.replace(result,
                       gemm.input(ir::Gemm::kAddend) ? patch.add("Add", {product, patch.constant(*bias)}) : product);
}

}  // namespace

const Value* add_gemm(Patch& patch, const Node& product, const Inputs& inputs, const ir::Attributes& changed) {
  return product.is("Gemm") ? patch.add_like(product, inputs, changed).output() : patch.add("Gemm", inputs, changed);
}

std::optional<std::string> why_no_gemm(const Match& m, const Node& product) {
  const ir::DType dtype = product.output()->dtype();
  if (reads_dequantized(product)) return kQuantized;
  if (!ir::is_float(dtype) || dtype == ir::DType::BFloat16) return "runtimes have no Gemm for this type";
  if (m.opset() < kBroadcastingGemm) return "Gemm does not broadcast at this opset";
  return std::nullopt;
}

void add_gemm_rules(Rules& rules) {
  const auto add = [&](std::string name, std::string summary, std::vector<std::string> patterns, auto rewrite) {
    rules.push_back({.name = std::move(name),
                     .summary = std::move(summary),
                     .phase = Phase::Fuse,
                     .patterns = std::move(patterns),
                     .rewrite = std::move(rewrite),
                     .computes = true});
  };
  add("fuse-linear/gemm", "Fuse a product of two matrices and an Add or Sub into Gemm",
      {"Add|Sub(product:MatMul|Gemm(a, b, ...), c)", "Sub(c, product:MatMul|Gemm(a, b, ...))"}, fuse_addend);
  add("fuse-linear/bias", "Fold a constant Add or Sub into the bias of a Gemm",
      {"Add|Sub(product:Gemm(_, _, #c), #k)", "Sub(#k, product:Gemm(_, _, #c))"}, unless_rounded(join_addends));
  add("fuse-linear/batch-norm", "Fold a BatchNormalization into the Gemm or MatMul before it",
      {"BatchNormalization(product:MatMul|Gemm(_, #w, ...), ...)"}, unless_rounded(fuse_affine));
  add("fuse-linear/input-transpose", "Fold the Transpose of an operand into Gemm",
      {"MatMul|Gemm(transpose:&Transpose(x), _, ...)", "MatMul|Gemm(_, transpose:&Transpose(x), ...)"},
      fuse_input_transpose);
  add("fuse-linear/output-transpose", "Fold the Transpose of a product into Gemm",
      {"transpose:Transpose(product:MatMul|Gemm(a, b))"}, fuse_output_transpose);
  add("fuse-linear/unflatten", "Replace Reshape, Gemm, Reshape by MatMul and Add",
      {"Reshape(gemm:Gemm(rows:Reshape|Flatten(x, ...), #w, ...), _)"}, unflatten);
}

}  // namespace onnxvet::passes::fuse_linear
