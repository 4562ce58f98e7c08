#pragma once

#include <optional>
#include <string>

#include "runtime/placement.h"
#include "validate/target/constraint.h"

namespace onnxvet::validate {

// Why ONNX Runtime's CUDA provider leaves this node to the CPU provider, if it is known to.
inline std::optional<std::string> why_on_cpu(const Site& site) {
  const ir::Node& node = site.node;
  return runtime::why_on_cpu({node, site.opset, site.dtype(node.is("Where") ? 1 : 0), node.inputs().size()});
}

}  // namespace onnxvet::validate
