#pragma once

#include <optional>
#include <string_view>

#include "runtime/backend.h"
#include "runtime/cuda/engine/call.h"

namespace onnxvet::cuda {

// Makes the cuDNN calls that ONNX Runtime's CUDA provider makes for this node, and returns the one that fails.
// Nodes with equal attributes and shapes are probed once in a process.
std::optional<runtime::Failure> probe(const Call& call);

// For a name as in Operator.
bool is_probed(std::string_view name);

}  // namespace onnxvet::cuda
