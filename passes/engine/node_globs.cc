#include "passes/engine/node_globs.h"

#include <algorithm>

#include "support/text.h"

namespace onnxvet::passes {

bool names_node(const std::vector<std::string>& globs, const ir::Node& node) {
  return std::any_of(globs.begin(), globs.end(), [&](const std::string& glob) {
    return glob_matches(glob, node.name) ||
           std::any_of(node.origins.begin(), node.origins.end(),
                       [&](const ir::Origin& origin) { return glob_matches(glob, *origin); });
  });
}

}  // namespace onnxvet::passes
