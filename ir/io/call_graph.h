#pragma once

#include "ir/model.h"

namespace onnxvet::ir {

// Throws Error if local functions are defined twice, are recursive, or pass the limits once inlined.
void check_call_graph(const Model& model);

}  // namespace onnxvet::ir
