#pragma once

#include "passes/engine/rule.h"

namespace onnxvet::passes {

void add_recognize_rules(Rules& rules);

namespace recognize {
void add_activation_rules(Rules& rules);
void add_gelu_rules(Rules& rules);
void add_normalization_rules(Rules& rules);
void add_layout_rules(Rules& rules);
void add_attention_rules(Rules& rules);
void add_rotary_rules(Rules& rules);
}  // namespace recognize

}  // namespace onnxvet::passes
