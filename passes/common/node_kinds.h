#pragma once

#include <initializer_list>
#include <string_view>

#include "ir/graph.h"

// Which nodes a rule must leave whole.
namespace onnxvet::passes {

// Whether it is one of these standard operators.
bool is_any(const ir::Node& node, std::initializer_list<std::string_view> ops);

// ONNX does not define it. Calls of local functions count.
bool is_custom(const ir::Node& node);
// Equal inputs give equal outputs: neither it nor anything in its subgraphs is random or custom.
bool is_deterministic(const ir::Node& node);

// QuantizeLinear or DequantizeLinear, ONNX's or ONNX Runtime's.
bool is_quantization(const ir::Node& node);
// It reads a DequantizeLinear and feeds a QuantizeLinear (through a Relu or a Clip at most), or it is that Relu or
// Clip. Runtimes turn such a group into one integer kernel.
bool is_wrapped_by_quantization(const ir::Node& node);
inline bool is_quantized(const ir::Node& node) { return is_quantization(node) || is_wrapped_by_quantization(node); }

}  // namespace onnxvet::passes
