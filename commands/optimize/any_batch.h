#pragma once

#include "ir/batch/layout.h"
#include "onnxvet/options.h"
#include "onnxvet/report.h"

namespace onnxvet::commands {

// Where the inputs' declarations suggest the batch to be, the likeliest first. Nowhere, with a note, if it is dynamic
// already. Throws Error if there is none.
std::vector<ir::FixedBatch> guess_fixed_batch(const ir::Graph& graph, Report& report);

// Makes the first of `guesses` dynamic that can be followed, and returns whether each row of a larger batch then gets
// what the model gave it alone. Throws Error where rows are mixed.
Verdict allow_any_batch(ir::Model& model, const std::vector<ir::FixedBatch>& guesses, const OptimizeOptions& options,
                        Report& report);

}  // namespace onnxvet::commands
