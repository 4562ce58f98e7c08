#pragma once

#include <optional>

#include "ir/model.h"
#include "onnxvet/options.h"
#include "onnxvet/report.h"

namespace onnxvet::commands {

// Changes a model's inputs and outputs as the options ask. The edited model is the original that the result is held
// to, so where the batch changes, it is first held to the given model, row by row. Returns that verdict.
// Throws Error for an edit that cannot be made.
std::optional<Verdict> edit_interface(ir::Model& model, const OptimizeOptions& options, Report& report);

}  // namespace onnxvet::commands
