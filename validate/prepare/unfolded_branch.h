#pragma once

#include "ir/model.h"

// A run gives only values of the main graph. Those of a branch are seen in a model that always takes it.
namespace onnxvet::validate {

// The innermost graph, of `graph` and those around it, that lies in nothing but Ifs. It may be the main graph.
const ir::Graph& outside_loops(const ir::Graph& graph);

// One graph with all that runs up to the end of such a branch of `model`, whose names must be unique over all
// graphs. It takes only the inputs that it reads.
ir::Model unfolded_to(const ir::Graph& branch, const ir::Model& model);

}  // namespace onnxvet::validate
