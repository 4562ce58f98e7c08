#pragma once

#include "passes/engine/rule.h"

namespace onnxvet::passes {

void add_merge_rules(Rules& rules);

namespace merge {
void add_sibling_rules(Rules& rules);
void add_head_rules(Rules& rules);
void add_twin_rules(Rules& rules);
}  // namespace merge

}  // namespace onnxvet::passes
