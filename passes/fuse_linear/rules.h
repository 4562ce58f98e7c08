#pragma once

#include "passes/engine/rule.h"

namespace onnxvet::passes {

void add_fuse_linear_rules(Rules& rules);

namespace fuse_linear {
void add_gemm_rules(Rules& rules);
void add_row_rules(Rules& rules);
void add_output_scale_rules(Rules& rules);
void add_input_scale_rules(Rules& rules);
void add_norm_rules(Rules& rules);

inline constexpr int64_t kBroadcastingGemm = 7;
inline constexpr int64_t kOptionalAddend = 11;  // the opset from which a Gemm needs none

// The MatMul or Gemm `product` as a Gemm of `inputs`, with the `changed` attributes set.
const Value* add_gemm(Patch& patch, const Node& product, const Inputs& inputs, const ir::Attributes& changed);
// Why a MatMul cannot become a Gemm, whatever its shapes.
std::optional<std::string> why_no_gemm(const Match& m, const Node& product);
}  // namespace fuse_linear

}  // namespace onnxvet::passes
