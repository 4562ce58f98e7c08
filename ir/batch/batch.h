#pragma once

#include <optional>

#include "ir/batch/layout.h"

namespace onnxvet::ir {

// For each output, the axis that holds the rows, if it depends on them.
using OutputAxes = std::vector<std::optional<int64_t>>;

// Makes a model without functions take any number of rows, on axes named `name`. Throws Error as find_batch_layout
// does, and then leaves the model as it is.
OutputAxes make_batch_dynamic(Model& model, const FixedBatch& batch, const std::string& name);

// A model that takes `count` batches at once, and gives each to its own copy of `model`'s nodes.
Model one_batch_at_a_time(const Model& model, const FixedBatch& batch, const OutputAxes& outputs, int64_t count);

}  // namespace onnxvet::ir
