#pragma once

#include "passes/engine/rule.h"

namespace onnxvet::passes {

void add_fuse_conv_rules(Rules& rules);

namespace fuse_conv {
void add_affine_rules(Rules& rules);
void add_branch_rules(Rules& rules);
void add_pad_rules(Rules& rules);
void add_activation_rules(Rules& rules);
}  // namespace fuse_conv

}  // namespace onnxvet::passes
