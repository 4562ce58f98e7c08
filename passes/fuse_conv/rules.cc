#include "passes/fuse_conv/rules.h"

namespace onnxvet::passes {

void add_fuse_conv_rules(Rules& rules) {
  fuse_conv::add_affine_rules(rules);
  fuse_conv::add_branch_rules(rules);
  fuse_conv::add_pad_rules(rules);
  fuse_conv::add_activation_rules(rules);
}

}  // namespace onnxvet::passes
