#pragma once

#include "passes/engine/rule.h"

namespace onnxvet::passes {

void add_opset_rules(Rules& rules);

}  // namespace onnxvet::passes
