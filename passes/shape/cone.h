#pragma once

#include <vector>

#include "passes/engine/rule.h"

namespace onnxvet::passes::shape {

// `root` and the nodes that only it needs, apart from those that `kept` needs: what replacing it removes.
// Readers come before what they read. A large cone is cut short.
std::vector<const Node*> cone_of(const Node& root, const Inputs& kept);

// Both are for a patch that replaces the outputs of its root.
std::vector<const Node*> nodes_removed_by(const Patch& patch);
int64_t nodes_saved_by(const Patch& patch);

}  // namespace onnxvet::passes::shape
