#pragma once

#include "ir/batch/layout.h"
#include "onnxvet/options.h"
#include "onnxvet/report.h"

namespace onnxvet::commands {

// The batch, as the inputs' declarations suggest it. Nothing, with a note, if it is dynamic already. Throws Error if
// there is none.
std::optional<ir::FixedBatch> find_fixed_batch(const ir::Graph& graph, Report& report);

// Makes the batch dynamic, and returns whether each row of a larger batch then gets what the model gave it alone.
// Throws Error where rows are mixed.
Verdict allow_any_batch(ir::Model& model, const ir::FixedBatch& batch, const OptimizeOptions& options, Report& report);

}  // namespace onnxvet::commands
