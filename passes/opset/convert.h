#pragma once

#include "onnxvet/error.h"
#include "passes/engine/context.h"

namespace onnxvet::passes::opset {

inline constexpr int64_t kOldestSource = 7;
inline constexpr int64_t kOldestGoingDown = 10;

// The model is in order, and has no equal in the opset that was asked for.
class NoConversion : public Error {
 public:
  using Error::Error;
};

// Rewrites the model and its functions for the opset `target` of the standard domain, and returns whether that took
// anything. Throws NoConversion, which names every node with no equal there; the model is then of no use.
bool convert_model(ir::Model& model, Context& context, int64_t target);

// Gives the model the oldest IR version that fits its opsets and content, as the runtimes of an old opset need.
void settle_ir_version(ir::Model& model);

}  // namespace onnxvet::passes::opset
