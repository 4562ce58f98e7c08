#include "passes/attention/rules.h"
#include "passes/chain/rules.h"
#include "passes/channels_last/rules.h"
#include "passes/clean/rules.h"
#include "passes/engine/rule.h"
#include "passes/fold/rules.h"
#include "passes/fuse_conv/rules.h"
#include "passes/fuse_linear/rules.h"
#include "passes/fuse_ort/rules.h"
#include "passes/half/rules.h"
#include "passes/inline/rules.h"
#include "passes/merge/rules.h"
#include "passes/opset/rules.h"
#include "passes/recognize/rules.h"
#include "passes/repair/rules.h"
#include "passes/shape/rules.h"

namespace onnxvet::passes {

const Rules& builtin_rules() {
  static const Rules all = [] {
    // Where two rules fit one node, the earlier pass goes first.
    Rules rules;
    add_repair_rules(rules);

    add_inline_rules(rules);

    add_clean_rules(rules);

    add_fold_rules(rules);

    add_shape_rules(rules);

    add_chain_rules(rules);

    add_attention_rules(rules);

    add_recognize_rules(rules);

    add_fuse_conv_rules(rules);

    add_fuse_linear_rules(rules);

    add_merge_rules(rules);

    add_channels_last_rules(rules);

    add_fuse_ort_rules(rules);

    add_opset_rules(rules);

    add_half_rules(rules);

    return rules;
  }();
  return all;
}

}  // namespace onnxvet::passes
