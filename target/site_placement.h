#pragma once

#include <optional>
#include <string>

#include "target/constraint.h"
#include "target/ort_cuda/placement.h"

namespace onnxvet::target {

// Why ONNX Runtime's CUDA provider leaves this node to the CPU provider, if it is known to.
inline std::optional<std::string> why_on_cpu(const Site& site) {
  const ir::Node& node = site.node;
  return why_on_cpu(NodeToPlace{node, site.opset, site.dtype(node.is("Where") ? 1 : 0), node.inputs().size()});
}

}  // namespace onnxvet::target
