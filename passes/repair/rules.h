#pragma once

#include "passes/engine/rule.h"

namespace onnxvet::passes {

// Rewrites a node that breaks one of the target's constraints into an equal form that does not.
void add_repair_rules(Rules& rules);

}  // namespace onnxvet::passes
