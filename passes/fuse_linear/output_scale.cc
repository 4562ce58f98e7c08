// A constant factor behind a product (layer scale, attention scale) goes into the product.
#include <algorithm>
#include <cmath>

#include "ir/ops/axes.h"
#include "ir/ops/traits.h"
#include "passes/common/affine.h"
#include "passes/common/guards.h"
#include "passes/common/scalars.h"
#include "passes/common/tensor_math.h"
#include "passes/common/weights.h"
#include "passes/fuse_linear/rules.h"
#include "passes/fuse_linear/scale_path.h"
#include "target/spec.h"

namespace onnxvet::passes::fuse_linear {
namespace {

using ir::DType;
using ir::Tensor;

// In half precision, where a factor is applied decides whether the sums overflow.
bool is_wide_float(const Value& value) { return value.dtype() == DType::Float32 || value.dtype() == DType::Float64; }
constexpr const char* kNarrow = "only float32 and float64 have the range to move a factor";

bool fits_float(double number) { return number == 0 || std::isnormal(static_cast<float>(number)); }

// moves(x @ w + c) * k  ->  moves(x @ (w * k') + c * k'), where k' is k carried back through the moves
Rewrite scale_weight(const Match& m) {
  constexpr int64_t kLargestScale = 1 << 16;
  const Tensor& constant = m.tensor("k");
  if (!ir::is_float(constant.dtype()) || constant.count() > kLargestScale || m.root().find_attribute("axis")) {
    return decline("the constant is no scale");
  }
  const bool divides = m.root().is("Div");
  const Tensor factor = map_floats(constant, DType::Float64, [divides](double k) { return divides ? 1 / k : k; });
  const auto path = trace_scale(m.value("x"), factor);
  if (!path) return path.declined();
  Patch patch = m.patch();
  const auto scaled = apply_scale(*path, patch, m.context());
  if (!scaled) return scaled.declined();
  return patch.replace(m.root().output(), *scaled);
}

// A BatchNormalization of a batched product reads it through a Flatten or a Transpose.
Rewrite fold_moved_batch_norm(const Match& m) {
  const Value* x = m.value("x");
  const int64_t rank = x->rank().value_or(0);
  const int64_t channels = rank < 2 ? 0 : ir::fixed_size(*x, 1).value_or(0);
  if (channels < 1 || m.opset() < kBroadcastingGemm)
    return decline("the channels are unknown, or Add does not broadcast");
  const auto affine = read_affine(m.root(), x, {rank, 1, {channels}}, m.opset());
  if (!affine) return affine.declined();
  ir::Ints dims(static_cast<size_t>(rank), 1);
  dims[1] = channels;
  const auto path = trace_scale(x, Tensor::from_doubles(DType::Float64, dims, affine->scale));
  const auto shift = trace_scale(x, Tensor::from_doubles(DType::Float64, dims, affine->shift));
  if (!path || !shift) return (path ? shift : path).declined();
  const auto splits = [](const ScalePath::Step& step) { return step.node->is("Split"); };
  if (std::ranges::any_of(path->steps, splits)) return decline("it normalizes only a part of the product");
  ScalePath shifted = *path;
  shifted.shifts = shift->factors;
  Patch patch = m.patch();
  const auto result = apply_scale(shifted, patch, m.context());
  if (!result) return result.declined();
  return patch.replace(m.root().output(), *result);
}

// For a product of matrices whose weight cannot take the factor.
Rewrite scale_alpha(const Match& m) {
  const bool behind = !m.root().is("Gemm");
  const Node& gemm = behind ? m.node("x") : m.root();
  const auto factor = factor_of(m.node("scale"), m.value("x"));
  if (!factor) return decline("the factor is no single number");
  if (reads_dequantized(gemm) || reads_dequantized(m.node("scale"))) return decline(kQuantized);
  if (gemm.output()->dtype() != DType::Float32) return decline("alpha is a float32");
  if (gemm.is("MatMul") &&
      (ir::input_rank(gemm, 0) != 2 || ir::input_rank(gemm, 1) != 2 || m.opset() < kOptionalAddend)) {
    return decline("the MatMul cannot be a Gemm");
  }
  const double alpha = gemm.float_or("alpha", 1) * *factor;
  const double beta = gemm.float_or("beta", 1) * (behind ? *factor : 1);
  if (*factor == 0 || !fits_float(alpha) || !fits_float(beta)) return decline("the factor is zero or extreme");
  Inputs inputs(gemm.inputs().begin(), gemm.inputs().end());
  if (!behind) inputs[inputs[0] == m.value("scale") ? 0 : 1] = m.value("x");
  Patch patch = m.patch();
  const ir::Attributes factors{{"alpha", static_cast<float>(alpha)}, {"beta", static_cast<float>(beta)}};
  return patch.replace(m.root().output(), add_gemm(patch, gemm, inputs, factors));
}

// Replaces the root by (a * factor) @ b, or a @ (b * factor).
Rewrite scale_operand(const Match& m, size_t side, double factor) {
  if (!is_wide_float(*m.value("a"))) return decline(kNarrow);
  if (!fits_float(factor)) return decline("the factor is extreme");
  Patch patch = m.patch();
  Inputs operands{m.value("a"), m.value("b")};
  operands[side] = patch.add("Mul", {operands[side], patch.scalar(operands[side]->dtype(), factor)});
  return patch.replace(m.root().output(), patch.add("MatMul", operands));
}

// (q @ k) * s  ->  (q * s) @ k, from where `scale_weight` takes it on.
Rewrite move_attention_scale(const Match& m) {
  const auto factor = factor_of(m.root(), m.value("scores"));
  if (!factor) return decline("the factor is no single number");
  if (m.target().load_time_fusions.include(m.node("scores"))) return decline(target::kFusedAtLoad);
  for (size_t side = 0; side < 2; ++side) {
    const auto path = trace_scale(m.node("scores").input(side), Tensor::scalar(DType::Float64, *factor));
    if (path && !too_costly_to_copy(*path->dense.weight, m.context())) return scale_operand(m, side, *factor);
  }
  return decline("neither operand comes from a weight that can take the factor");
}

// (a * j) @ (b * k)  ->  (a * (j * k)) @ b
Rewrite join_operand_scales(const Match& m) {
  const auto left = factor_of(m.node("left"), m.value("a"));
  const auto right = factor_of(m.node("right"), m.value("b"));
  if (!left || !right) return decline("a factor is no single number");
  if (reads_dequantized(m.node("left")) || reads_dequantized(m.node("right"))) return decline(kQuantized);
  return scale_operand(m, 0, *left * *right);
}

}  // namespace

void add_output_scale_rules(Rules& rules) {
  rules.push_back({.name = "fuse-linear/output-scale",
                   .summary = "Fold a Mul or Div into the weight before it, through Reshape, Transpose and Split",
                   .phase = Phase::Fuse,
                   .patterns = {"Mul(x, #k)", "Div(x, #k)"},
                   .rewrite = unless_rounded(scale_weight),
                   .computes = true});
  rules.push_back(
      {.name = "fuse-linear/moved-batch-norm",
       .summary = "Fold a BatchNormalization into the weight before it, through Reshape and Transpose",
       .phase = Phase::Fuse,
       .patterns = {text("BatchNormalization(x:Transpose|{}(...), ...)", ir::operators_with(ir::Trait::View))},
       .rewrite = unless_rounded(fold_moved_batch_norm),
       .computes = true});
  rules.push_back({.name = "fuse-linear/alpha",
                   .summary = "Fold a scalar Mul or Div beside a product of matrices into the alpha of a Gemm",
                   .phase = Phase::Fuse,
                   .patterns = {"scale:Mul|Div(x:MatMul|Gemm(...), #k)", "Gemm(scale:Mul|Div(x, #k), ...)",
                                "Gemm(_, scale:Mul|Div(x, #k), ...)"},
                   .rewrite = unless_rounded(scale_alpha),
                   .computes = true});
  rules.push_back({.name = "fuse-linear/attention-scale",
                   .summary = "Move the scale of attention scores to the operand whose weight can take it",
                   .phase = Phase::Fuse,
                   .patterns = {"Mul|Div(scores:MatMul(a, b), #k)"},
                   .rewrite = unless_rounded(move_attention_scale),
                   .computes = true});
  rules.push_back({.name = "fuse-linear/operand-scales",
                   .summary = "Join the scalar factors on the two operands of a MatMul",
                   .phase = Phase::Recognize,
                   .patterns = {"MatMul(left:Mul|Div(a, #j), right:Mul|Div(b, #k))"},
                   .rewrite = unless_rounded(join_operand_scales),
                   .computes = true});
}

}  // namespace onnxvet::passes::fuse_linear
