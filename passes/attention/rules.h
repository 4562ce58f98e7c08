#pragma once

#include "passes/engine/rule.h"

namespace onnxvet::passes {

// ONNX Runtime's operators for attention. recognize/attention writes the standard one from the same reading.
void add_attention_rules(Rules& rules);

namespace attention {
inline constexpr const char* kUnpaddedRule = "attention/unpadded";
// A window that no text fills keeps GroupQueryAttention from cuDNN, which would compile a kernel for each length of
// the cache.
inline constexpr int64_t kEndlessWindow = 1 << 24;

void add_shared_mask_rules(Rules& rules);
void add_grouped_query_rules(Rules& rules);
void add_unpadded_rules(Rules& rules);
void add_multi_head_rules(Rules& rules);
void add_projection_rules(Rules& rules);

// A rule that adds ONNX Runtime's operators, and changes arithmetic.
Rule ort_rule(std::string name, std::string summary, Phase phase, std::vector<std::string> patterns,
              Rewrite (*rewrite)(const Match&));
}  // namespace attention

}  // namespace onnxvet::passes
