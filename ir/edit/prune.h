#pragma once

#include "ir/graph.h"

namespace onnxvet::ir {

// Erases the nodes of this graph that no output needs, and the initializers that are then unused and no inputs.
void prune(Graph& graph);

}  // namespace onnxvet::ir
