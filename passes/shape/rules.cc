#include "passes/shape/rules.h"

namespace onnxvet::passes {

void add_shape_rules(Rules& rules) {
  shape::add_value_rules(rules);
  shape::add_operand_rules(rules);
  shape::add_broadcast_rules(rules);
  shape::add_position_rules(rules);
}

}  // namespace onnxvet::passes
