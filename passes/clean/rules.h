#pragma once

#include "passes/engine/rule.h"

namespace onnxvet::passes {

void add_clean_rules(Rules& rules);

namespace clean {
void add_dead_code_rules(Rules& rules);
void add_no_op_rules(Rules& rules);
void add_neutral_rules(Rules& rules);
void add_duplicate_rules(Rules& rules);
void add_control_flow_rules(Rules& rules);
void add_sequence_rules(Rules& rules);
}  // namespace clean

}  // namespace onnxvet::passes
