#pragma once

#include "passes/engine/rule.h"

namespace onnxvet::passes {

// ONNX Runtime's operators for attention. recognize/attention writes the standard one from the same reading.
void add_attention_rules(Rules& rules);

namespace attention {
void add_shared_mask_rules(Rules& rules);
void add_grouped_query_rules(Rules& rules);
void add_multi_head_rules(Rules& rules);
void add_projection_rules(Rules& rules);

// A rule that adds ONNX Runtime's operators, and changes arithmetic.
Rule ort_rule(std::string name, std::string summary, Phase phase, std::vector<std::string> patterns,
              Rewrite (*rewrite)(const Match&));
}  // namespace attention

}  // namespace onnxvet::passes
