#pragma once

#include "ir/graph.h"
#include "onnxvet/options.h"

namespace onnxvet::validate {

// The input shapes of each run that the options ask for, by the inputs' own names: the usual, least and largest sizes
// of `dims`, and then `test_shapes`. An axis that is left open is -1. Throws Error for what does not fit the graph.
std::vector<Shapes> users_shapes(const ir::Graph& graph, const RunOptions& options);

}  // namespace onnxvet::validate
