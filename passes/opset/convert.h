#pragma once

#include "passes/engine/context.h"

namespace onnxvet::passes::opset {

inline constexpr int64_t kOldestSource = 7;
inline constexpr int64_t kOldestGoingDown = 10;

// Rewrites the model and its functions for the opset `target` of the standard domain, and returns whether that took
// anything. Throws Error that names every node with no equal there; the model is then of no use.
bool convert_model(ir::Model& model, Context& context, int64_t target);

// Gives the model the oldest IR version that fits its opsets and content, as the runtimes of an old opset need.
void settle_ir_version(ir::Model& model);

}  // namespace onnxvet::passes::opset
