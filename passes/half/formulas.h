#pragma once

#include "passes/half/reasons.h"

namespace onnxvet::passes::half {

// The nodes of spelled-out normalizations, and those that scale the result of an integer product. Their inner values
// outgrow half precision, and runtimes fuse them only in float32: ONNX Runtime 1.26's CPU provider does not even load
// a model whose normalization is spelled out in half precision.
NodeReasons find_wide_formulas(const ir::Graph& graph, ir::DType half_type);

}  // namespace onnxvet::passes::half
