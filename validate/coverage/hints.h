#pragma once

#include "validate/inputs/test_cases.h"

namespace onnxvet::validate {

// Values and sizes of inputs that may turn the condition of an If, Loop or Where, the likeliest first: both values of a
// flag, and each side of every comparison that the condition is made of. The node's model has been inferred.
std::vector<Given> hints_for(const ir::Node& node, const ir::Graph& main);

}  // namespace onnxvet::validate
