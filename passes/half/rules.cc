#include "passes/half/rules.h"

#include "passes/half/convert.h"

namespace onnxvet::passes {

void add_half_rules(Rules& rules) {
  const auto convert = [](ir::Model& model, Context& context) {
    return context.settings().fp16 && half::convert(model, context.settings());
  };
  rules.push_back({.name = half::kRule,
                   .summary = "With --fp16 or --bf16: computes in half precision wherever the error budget allows it",
                   .phase = Phase::Half,
                   .transform = convert,
                   .assumes = "What is computed in half precision stays within its range: up to 65504 for float16"});
}

}  // namespace onnxvet::passes
