#pragma once

#include "passes/half/reasons.h"

// Values that fit a half type's range, but need more digits than it has: float16 cannot count past 2048, and holds an
// angle of 3,000 to 2 radians.
namespace onnxvet::passes::half {

// Nodes that compute on sizes, or that a size or an index is computed from.
NodeReasons find_size_arithmetic(const ir::Graph& graph);
// Nodes that turn a position or a time into an angle, with its sine or cosine, and those that make a sampling grid.
NodeReasons find_angles_and_coordinates(const ir::Graph& graph);
// Nodes that make a bias that grows with the position, as ALiBi does, and the Softmax or attention that it goes into.
NodeReasons find_position_biases(const ir::Graph& graph);

}  // namespace onnxvet::passes::half
