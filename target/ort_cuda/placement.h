#pragma once

#include <optional>
#include <string>

#include "ir/graph.h"

namespace onnxvet::target {

// What decides which of ONNX Runtime's providers gets a node.
struct NodeToPlace {
  const ir::Node& node;  // for its operator and attributes
  int64_t opset;
  ir::DType dtype;  // of the data that it works on, if known
  size_t input_count;
};

// Why the CUDA provider leaves this node to the CPU provider, if it is known to.
std::optional<std::string> why_on_cpu(const NodeToPlace& site);

}  // namespace onnxvet::target
