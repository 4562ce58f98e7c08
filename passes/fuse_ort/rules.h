#pragma once

#include "passes/engine/rule.h"

namespace onnxvet::passes {

void add_fuse_ort_rules(Rules& rules);

}  // namespace onnxvet::passes
