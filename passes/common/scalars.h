#pragma once

#include <optional>

#include "ir/graph.h"

// The single numbers in a spelled-out formula.
namespace onnxvet::passes {

// The number in a constant of one element, if broadcasting it leaves the shape of `x` as it is.
std::optional<double> scalar_beside(const ir::Value* constant, const ir::Value* x);

// What a Mul or a Div by such a constant multiplies its input `x` by.
std::optional<double> factor_of(const ir::Node& node, const ir::Value* x);

// Whether `number` is `wanted`, as an exporter or a programmer would round it for `dtype`.
bool is_about(std::optional<double> number, double wanted, ir::DType dtype);

// float32 and float16: ONNX Runtime's CPU provider has fused operators for these, and they compute in float32.
inline bool is_single_or_half(const ir::Value& value) {
  return value.dtype() == ir::DType::Float32 || value.dtype() == ir::DType::Float16;
}
inline constexpr const char* kNotSingleOrHalf = "the type is neither float32 nor float16";

}  // namespace onnxvet::passes
