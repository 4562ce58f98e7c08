#pragma once

#include "passes/engine/rule.h"

namespace onnxvet::passes {

void add_half_rules(Rules& rules);

}  // namespace onnxvet::passes
