#pragma once

#include <string>
#include <vector>

#include "passes/engine/patch.h"

namespace onnxvet::passes {

// What a patch will do to the model, worked out before anything is touched.
struct Plan {
  // Nodes that the patch reads but that come too late, and the node that they must go in front of.
  struct Hoist {
    std::vector<Node*> nodes;
    Node* before;
  };

  std::string obstacle;  // why it cannot be applied, if so
  std::vector<Patch::Replacement> replacements;
  std::vector<const Node*> removed;  // in topological order
  std::vector<Hoist> hoists;
  Node* before = nullptr;  // where the new nodes go; null is the end
};

// May add to the draft what a graph output needs, and drops from it what nothing needs.
Plan plan_patch(Patch& patch);

}  // namespace onnxvet::passes
