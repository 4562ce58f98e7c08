// ONNX Runtime's own operators for the layers of a transformer around its attention.
#include "passes/fuse_ort/rules.h"

#include "passes/fuse_ort/common.h"
#include "passes/fuse_ort/host_sizes.h"

namespace onnxvet::passes {

void add_fuse_ort_rules(Rules& rules) {
  fuse_ort::add_product_rules(rules);
  fuse_ort::add_patch_rules(rules);
  fuse_ort::add_activation_rules(rules);
  fuse_ort::add_gated_rules(rules);
  fuse_ort::add_normalization_rules(rules);
  fuse_ort::add_carried_bias_rules(rules);
  fuse_ort::add_centered_stream_rules(rules);
  fuse_ort::add_picked_token_rules(rules);
  fuse_ort::add_host_size_rules(rules);
}

}  // namespace onnxvet::passes
