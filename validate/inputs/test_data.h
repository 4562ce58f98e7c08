#pragma once

#include <vector>

#include "onnxvet/options.h"
#include "runtime/backend.h"

namespace onnxvet::validate {

// The inputs that the user gave in files and in memory, one set for each run. A set need not be complete.
// Throws Error for a file that cannot be read, and for a tensor that does not fit its input.
std::vector<runtime::Feeds> read_test_data(const ir::Graph& graph, const RunOptions& options);

// Throws Error if `shape` contradicts the input's declaration. A negative size stands for any.
void require_fitting_shape(const ir::Value& input, const ir::Ints& shape);

}  // namespace onnxvet::validate
