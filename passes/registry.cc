#include "passes/engine/rule.h"
#include "passes/fuse_conv/rules.h"
#include "passes/half/rules.h"
#include "passes/opset/rules.h"
#include "passes/repair/rules.h"

namespace onnxvet::passes {

const Rules& builtin_rules() {
  static const Rules all = [] {
    // Where two rules fit one node, the earlier pass goes first.
    Rules rules;
    add_repair_rules(rules);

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

    add_opset_rules(rules);

    add_half_rules(rules);

    return rules;
  }();
  return all;
}

}  // namespace onnxvet::passes
