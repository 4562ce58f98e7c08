#pragma once

#include "ir/graph.h"

namespace onnxvet::ir {

// QuantizeLinear or DequantizeLinear, ONNX's or ONNX Runtime's.
bool is_quantization(const Node& node);
// It reads a DequantizeLinear and feeds a QuantizeLinear (through a Relu or a Clip at most), or it is that Relu or
// Clip. Runtimes turn such a group into one integer kernel.
bool is_wrapped_by_quantization(const Node& node);
inline bool is_quantized(const Node& node) { return is_quantization(node) || is_wrapped_by_quantization(node); }

}  // namespace onnxvet::ir
