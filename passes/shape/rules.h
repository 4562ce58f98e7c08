#pragma once

#include "passes/engine/rule.h"

namespace onnxvet::passes {

void add_shape_rules(Rules& rules);

namespace shape {

void add_value_rules(Rules& rules);
void add_operand_rules(Rules& rules);
void add_broadcast_rules(Rules& rules);
void add_position_rules(Rules& rules);

}  // namespace shape
}  // namespace onnxvet::passes
