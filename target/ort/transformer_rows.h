#pragma once

#include "ir/ops/attention.h"
#include "target/constraint.h"

// Limits of ONNX Runtime's operators for transformers in releases that the tables of kernels do not reach back to.
namespace onnxvet::target {

inline Condition has_bias_or_is_causal(const Site& site) {
  const bool is_causal = site.node.op == "MultiHeadAttention" && site.node.int_or("unidirectional", 0) != 0;
  return is_causal || site.node.input(ir::MultiHeadAttention::kBias) != nullptr;
}

inline Condition repeats_skip(const Site& site) {
  return site.rank(0) == 3 && site.shape(1) && *site.shape(1) != *site.shape(0) &&
         (site.rank(1) == 2 || (site.rank(1) == 3 && site.shape(1)->front() == 1));
}

inline std::vector<Constraint> old_attention_rows(bool on_gpu) {
  return {
      {.id = on_gpu ? "multi-head-bias" : "cpu-multi-head-bias",
       .operators = "com.microsoft.MultiHeadAttention|com.microsoft.Attention",
       .broken = has_bias_or_is_causal,
       .cause =
           "Before release 1.20 a bias does not broadcast over the heads, and MultiHeadAttention is not always causal",
       .symptom = "Input 'relative_position_bias' dimension 1 should be same as number of heads",
       .fix = "Deploy a newer release, or optimize for the older one (--ort-version), which leaves it spelled out.",
       .ort = {.last = {1, 19}},
       .source = "onnxruntime/contrib_ops/cpu/bert/multihead_attention_helper.h"},
      {.id = on_gpu ? "skip-norm-broadcast" : "cpu-skip-norm-broadcast",
       .operators = "com.microsoft.SkipLayerNormalization|com.microsoft.SkipSimplifiedLayerNormalization",
       .broken = repeats_skip,
       .cause = "Before release 1.16 the second term does not broadcast over the batch",
       .symptom = "skip is expected to have same shape as input",
       .fix = "Deploy a newer release, or optimize for the older one (--ort-version), which keeps the Add.",
       .ort = {.last = {1, 15}},
       .source = "onnxruntime/contrib_ops/cpu/skip_layer_norm_helper.h"},
  };
}

}  // namespace onnxvet::target
