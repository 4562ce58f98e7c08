#include "passes/recognize/rules.h"

namespace onnxvet::passes {

void add_recognize_rules(Rules& rules) {
  recognize::add_activation_rules(rules);
  recognize::add_gelu_rules(rules);
  recognize::add_normalization_rules(rules);
  recognize::add_layout_rules(rules);
  recognize::add_attention_rules(rules);
  recognize::add_rotary_rules(rules);
}

}  // namespace onnxvet::passes
