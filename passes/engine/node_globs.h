#pragma once

#include <string>
#include <vector>

#include "ir/graph.h"

namespace onnxvet::passes {

// Whether a glob matches the node's name, or that of a given node that it stands for.
bool names_node(const std::vector<std::string>& globs, const ir::Node& node);

}  // namespace onnxvet::passes
