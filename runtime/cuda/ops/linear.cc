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
  require(call.input(0).rank() == 2 && call.input(1).rank() == 2, "the inputs must be matrices");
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

void contract(const Call& call) { call.give(einsum(call.string_or("equation", ""), call.inputs(), call.tf32())); }

}  // namespace

Operators linear_operators() {
  return {
      {"Einsum", contract},
      {"Gemm", [](const Call& call) { call.give(gemm(call)); }},
      {"MatMul", [](const Call& call) { call.give(matmul(call.input(0), call.input(1), {.tf32 = call.tf32()})); }},
      {"com.microsoft.FusedGemm", fused_gemm, "Selu and ParametricSoftplus"},
      {"com.microsoft.FusedMatMul", fused_matmul},
  };
}

}  // namespace onnxvet::cuda
