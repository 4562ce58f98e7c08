#include "passes/engine/rule.h"
#include "passes/fuse_conv/rules.h"

namespace onnxvet::passes {

const Rules& builtin_rules() {
  static const Rules all = [] {
    // Where two rules fit one node, the earlier pass goes first.
    Rules rules;
    // repair

    // inline

    // clean

    // fold

    // shape

    // chain

    // recognize

    add_fuse_conv_rules(rules);

    // fuse_linear

    // merge

    // fuse_ort

    // opset

    // half

    return rules;
  }();
  return all;
}

}  // namespace onnxvet::passes
