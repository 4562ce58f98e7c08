#include "passes/merge/rules.h"

namespace onnxvet::passes {

void add_merge_rules(Rules& rules) {
  merge::add_sibling_rules(rules);
  merge::add_head_rules(rules);
  merge::add_twin_rules(rules);
}

}  // namespace onnxvet::passes
