#pragma once

#include <functional>
#include <utility>

#include "ir/ops/quantization.h"
#include "passes/engine/rule.h"

namespace onnxvet::passes {

using RewriteFunction = std::function<Rewrite(const Match&)>;

// The same rewrite, but it leaves a root alone that a Quantize and Dequantize pair wraps.
inline RewriteFunction unless_quantized(RewriteFunction rewrite) {
  return [rewrite = std::move(rewrite)](const Match& match) {
    return ir::is_wrapped_by_quantization(match.root()) ? decline("quantization is left whole") : rewrite(match);
  };
}

}  // namespace onnxvet::passes
