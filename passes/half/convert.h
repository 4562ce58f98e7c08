#pragma once

#include "passes/engine/context.h"

namespace onnxvet::passes::half {

inline constexpr const char* kRule = "half/convert";

// Converts an inferred model as its Plan says. Returns whether that changed anything.
bool convert(ir::Model& model, const Settings& settings);

}  // namespace onnxvet::passes::half
