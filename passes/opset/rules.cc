#include "passes/opset/rules.h"

#include "passes/opset/convert.h"

namespace onnxvet::passes {

void add_opset_rules(Rules& rules) {
  rules.push_back({.name = "opset/convert",
                   .summary = "Converts the whole model to the opset given with --opset",
                   .phase = Phase::Convert,
                   .transform = [](ir::Model& model, Context& context) {
                     const std::optional<int64_t> target = context.settings().opset;
                     return target && opset::convert_model(model, context, *target);
                   }});
}

}  // namespace onnxvet::passes
