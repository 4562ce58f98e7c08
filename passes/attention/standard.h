#pragma once

#include "passes/engine/rule.h"

namespace onnxvet::passes::attention {

inline constexpr int64_t kAttentionOpset = 23;

// For a match of `spelled_out_patterns`.
Rewrite write_standard(const Match& m);

}  // namespace onnxvet::passes::attention
