#include "passes/fuse_linear/rules.h"

namespace onnxvet::passes {

void add_fuse_linear_rules(Rules& rules) {
  fuse_linear::add_gemm_rules(rules);
  fuse_linear::add_row_rules(rules);
  fuse_linear::add_output_scale_rules(rules);
  fuse_linear::add_input_scale_rules(rules);
  fuse_linear::add_norm_rules(rules);
}

}  // namespace onnxvet::passes
