#pragma once

#include <optional>
#include <vector>

#include "ir/graph.h"

namespace onnxvet::ir {

// Which axes a node carries from its operands to its results without letting their positions meet. As in an Einsum,
// axes with one label run side by side.
struct AxisFlow {
  static constexpr int64_t kWorkedOn = -1;  // the label of an axis along which the node works

  std::vector<Ints> inputs;  // a label for each axis. The node works along every axis of an operand that has no labels
  std::vector<Ints> outputs;
  bool broadcasts = false;  // a labelled axis of size 1 serves all positions
};

// Nothing for an operator that is not known here, for a view, and where ranks are unknown. The node must be inferred.
std::optional<AxisFlow> axis_flow(const Node& node, int64_t opset);

}  // namespace onnxvet::ir
