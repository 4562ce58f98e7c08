#pragma once

#include <optional>
#include <string>

#include "ir/graph.h"
#include "target/ort/kernels.h"

namespace onnxvet::target {

// Why the CUDA provider does not take this node, if it does not: it has no kernel, or one that lacks an attribute.
std::optional<std::string> why_cuda_declines(const ir::Node& node, const Signature& signature, Version release);

}  // namespace onnxvet::target
