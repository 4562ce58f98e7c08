#pragma once

#include "onnxvet/options.h"
#include "onnxvet/report.h"
#include "passes/engine/rule.h"
#include "validate/symptom.h"

namespace onnxvet::commands {

struct Optimized {
  std::optional<ir::Model> model;           // nothing if the verdict is Failed or a requirement is not met
  std::vector<validate::Symptom> symptoms;  // of the original
};

// Rewrites `original` with just these rules, validates the result, and bans what breaks it. Fills in the report's
// rewrites, rejections, notes and verdict. Without a `gate` it uses the target's. Of the options it ignores those that
// select rules or edit the model. Those of half precision must have passed `with_precision`.
Optimized optimize_model(ir::Model original, const passes::Rules& rules, const OptimizeOptions& options, Report& report,
                         passes::Gate* gate = nullptr);

}  // namespace onnxvet::commands
