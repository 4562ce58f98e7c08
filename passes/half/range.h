#pragma once

#include <unordered_set>

#include "ir/graph.h"

namespace onnxvet::passes::half {

using NodeSet = std::unordered_set<const ir::Node*>;

// Nodes that read a constant which half precision cannot hold, or a value that such a constant puts out of range.
NodeSet find_nodes_out_of_range(const ir::Graph& graph);
// Nodes that compute on sizes, or compute sizes and indices: half precision cannot count past 2048.
NodeSet find_size_arithmetic(const ir::Graph& graph);

}  // namespace onnxvet::passes::half
