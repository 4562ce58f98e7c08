#include "passes/clean/rules.h"

namespace onnxvet::passes {

void add_clean_rules(Rules& rules) {
  clean::add_dead_code_rules(rules);
  clean::add_no_op_rules(rules);
  clean::add_neutral_rules(rules);
  clean::add_duplicate_rules(rules);
  clean::add_control_flow_rules(rules);
  clean::add_sequence_rules(rules);
}

}  // namespace onnxvet::passes
