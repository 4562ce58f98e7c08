#pragma once

#include <functional>
#include <utility>

#include "ir/ops/quantization.h"
#include "passes/common/last_digit.h"
#include "passes/engine/rule.h"

namespace onnxvet::passes {

using RewriteFunction = std::function<Rewrite(const Match&)>;

// The same rewrite, but it leaves a root alone that a Quantize and Dequantize pair wraps.
inline RewriteFunction unless_quantized(RewriteFunction rewrite) {
  return [rewrite = std::move(rewrite)](const Match& match) {
    return ir::is_wrapped_by_quantization(match.root()) ? decline("quantization is left whole") : rewrite(match);
  };
}

// The same rewrite, for a rule that merges constants: it declines where a changed last digit could be rounded the other
// way. `source` names the match's value that tells whether the digit is noise anyway; by default it is the result.
inline RewriteFunction unless_rounded(RewriteFunction rewrite, std::string_view source = {}) {
  return [rewrite = std::move(rewrite), source](const Match& match) {
    Rewrite answer = rewrite(match);
    if (!answer.patch()) return answer;
    for (const auto& [old, replacement] : answer.patch()->replacements()) {
      if (!is_blurred(source.empty() ? *old : *match.value(source)) && reaches_rounding(*old, match.context()))
        return decline("a rounding or a comparison behind it would magnify the last digit");
    }
    return answer;
  };
}

}  // namespace onnxvet::passes
