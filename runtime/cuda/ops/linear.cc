#include "ir/ops/operands.h"
#include "runtime/cuda/kernels/matmul.h"
#include "runtime/cuda/kernels/movement.h"
#include "runtime/cuda/ops/activation.h"
#include "runtime/cuda/ops/einsum.h"
#include "runtime/cuda/ops/registry.h"

namespace onnxvet::cuda {
namespace {

Product product_of(const Call& call) {
  return {.transpose_a = call.flag("transA"),
          .transpose_b = call.flag("transB"),
          .alpha = call.float_or("alpha", 1),
          .tf32 = call.tf32()};
}

Tensor gemm(const Call& call) {
  const bool takes_any_rank = call.opset() >= ir::Gemm::kAnyRankOpset;
  require((takes_any_rank || call.input(0).rank() == 2) && call.input(1).rank() == 2, "the inputs must be matrices");
  Tensor y = matmul(call.input(0), call.input(1), product_of(call));
  const float beta = call.float_or("beta", 1);
  if (!call.has(2) || beta == 0) return y;
  require(broadcast_dims(y.dims(), call.input(2).dims()) == y.dims(), "the addend is larger than the product");
  return plus(y, scaled(call.input(2), beta));
}

void fused_gemm(const Call& call) {
  const auto parameter = [&](std::string_view name) {
    return call.has_attribute(name) ? std::vector{call.float_or(name, 0)} : std::vector<float>();
  };
  const std::string name = call.string_or("activation", "");
  call.give(apply(named_activation(name, parameter("activation_alpha"), parameter("activation_beta")), gemm(call)));
}

// [rows, batch..., columns] to [batch..., rows, columns]
Tensor with_batch_first(const Tensor& x) { return transpose(x, joined(counting(1, x.rank() - 1), {0, -1})); }

void fused_matmul(const Call& call) {
  const Tensor a = call.flag("transBatchA") ? with_batch_first(call.input(0)) : call.input(0);
  const Tensor b = call.flag("transBatchB") ? with_batch_first(call.input(1)) : call.input(1);
  call.give(matmul(a, b, product_of(call)));
}

// Each group multiplies every row, and a row keeps the products that it chose. Gathering a weight for each choice
// would take less arithmetic, but more memory than a GPU has.
void grouped_matmul(const Call& call) {
  using ir::GroupedMatMul;
  const Tensor& x = call.input(GroupedMatMul::kInput);
  const Tensor& weights = call.input(GroupedMatMul::kWeights);
  const Tensor& chosen = call.input(GroupedMatMul::kGroups);
  require(x.rank() == 2 && weights.rank() == 3 && chosen.rank() == 2 && chosen.dim(0) == x.dim(0),
          "the input, weights and indices must be [M,K], [G,K,N] and [M,S]");
  const int64_t width = weights.dim(call.flag("transB") ? 1 : 2);
  const Tensor choices = chosen.reshaped(joined(chosen.dims(), {1}));
  Tensor y = expand(Tensor::real(0, x.dtype()), joined(chosen.dims(), {width}));
  for (int64_t group = 0; group < weights.dim(0); ++group) {
    const Tensor rows = matmul(x, slice(weights, 0, group, 1), product_of(call)).reshaped({x.dim(0), 1, width});
    y = where(apply(Op::Equal, choices, Tensor::integer(group)), rows, y);
  }
  call.give(call.has(GroupedMatMul::kBias) ? plus(y, gather(call.input(GroupedMatMul::kBias), chosen, 0)) : y);
}

void contract(const Call& call) { call.give(einsum(call.string_or("equation", ""), call.inputs(), call.tf32())); }

}  // namespace

Operators linear_operators() {
  return {
      {"Einsum", contract},
      {"Gemm", [](const Call& call) { call.give(gemm(call)); }},
      {"GroupedMatMul", grouped_matmul},
      {"MatMul", [](const Call& call) { call.give(matmul(call.input(0), call.input(1), {.tf32 = call.tf32()})); }},
      {"com.microsoft.FusedGemm", fused_gemm, "Selu and ParametricSoftplus"},
      {"com.microsoft.FusedMatMul", fused_matmul},
  };
}

}  // namespace onnxvet::cuda
