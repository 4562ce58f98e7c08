#include "target/ort_cuda/spec.h"

#include "ir/ops/operands.h"
#include "support/text.h"
#include "target/onnx/spec.h"
#include "target/ort/load_time_fusions.h"
#include "target/ort_cpu/spec.h"
#include "target/ort_cuda/declined.h"
#include "target/ort_cuda/placement.h"
#include "target/ort_cuda/rows/rows.h"

namespace onnxvet::target {
namespace {

// FusedConv kept cuDNN's legacy calls when Conv moved to the graph API. Before that it was reported to pay.
constexpr SlowFusion kLegacyFusedConv{
    "com.microsoft.FusedConv",
    "FusedConv is up to 1.9 times slower than its parts on ONNX Runtime 1.30's CUDA provider (ResNet-50 on an H100: "
    "3.3 ms against 1.75 ms)",
    {.first = {1, 20}}};

std::optional<std::string> declines(const ir::Model& model, const ir::Node& node, const Stack& stack) {
  return why_cuda_declines(node, signature_of(model, node), stack.ort);
}

Rows all_rows() {
  Rows rows;
  add_convolution_rows(rows);
  add_normalization_rows(rows);
  add_arithmetic_rows(rows);
  add_tensor_rows(rows);
  add_rank_rows(rows);
  add_quantization_rows(rows);
  add_attention_rows(rows);
  add_transformer_rows(rows);
  add_channels_last_rows(rows);
  add_contrib_attention_rows(rows);
  add_packed_weight_rows(rows);
  add_activation_rows(rows);
  add_resize_rows(rows);
  add_sequence_rows(rows);
  add_old_version_rows(rows);
  add_mended_rows(rows);
  return rows;
}

}  // namespace

const ConstraintSet& ort_cuda_constraints() {
  static const ConstraintSet set{all_rows(),
                                 text("measured on ONNX Runtime {} with cuDNN {}", to_string(kMeasuredCudaStack.ort),
                                      to_string(kMeasuredCudaStack.cudnn)),
                                 kMeasuredCudaStack.ort, true};
  return set;
}

const ConstraintSet& ort_cuda_expansion_constraints() {
  static const ConstraintSet set = [] {
    ConstraintSet made{{}, ort_cuda_constraints().method, kMeasuredCudaStack.ort, true};
    add_expansion_rows(made.rows);
    return made;
  }();
  return set;
}

Spec ort_cuda_spec(const Deployment& deployment) {
  Spec spec{.name = "ort-cuda",
            .provider = "CUDA",
            .stack = stack_for(deployment, {newest_release(), kMeasuredCudaStack.cudnn}),
            .on_gpu = true,
            .domains = {ir::kMicrosoftDomain},
            .kernels = Provider::Cuda,
            .declines = declines,
            .place = place_on_cuda,
            .slow_fusions = {kLegacyFusedConv},
            .load_time_fusions = ort_load_time_fusions(),
            .executors = {
                {BackendKind::OrtCpu},
                {.backend = BackendKind::Cuda, .probe = true},
                {BackendKind::OrtCuda},
                {.backend = BackendKind::OrtCuda, .optimize = true},
            }};
  spec.placement_evidence = evidence_for_kernels(spec.stack.ort);
  spec.constraints.add(ort_cuda_constraints(), Scope::Provider, spec.stack);
  spec.constraints.add(ort_cuda_expansion_constraints(), Scope::Expanded, spec.stack);
  spec.constraints.add(ort_cpu_constraints(), Scope::CpuFallback, spec.stack);
  spec.constraints.add(onnx_constraints(), Scope::Everywhere, spec.stack);
  return spec;
}

}  // namespace onnxvet::target
