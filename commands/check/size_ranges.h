#pragma once

#include "ir/infer/inference.h"
#include "onnxvet/options.h"

namespace onnxvet::commands {

// The ranges that --dim gives.
ir::AxisRanges given_ranges(const ir::Graph& graph, const RunOptions& options);
// Those, and for every other dynamic axis the sizes that it is likely to have: neither empty nor huge.
ir::AxisRanges likely_ranges(const ir::Graph& graph, const RunOptions& options);

}  // namespace onnxvet::commands
