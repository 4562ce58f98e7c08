#pragma once

#include "ir/model.h"

namespace onnxvet::validate {

bool computes_in_float16(const ir::Model& model);

// ONNX Runtime's CPU provider has few float16 kernels. It casts around a float32 one, and drops the casts between two
// such nodes, so that nothing is rounded and nothing overflows. This makes it store every float16 value of an inferred
// model, in subgraphs and functions too, as a GPU does.
void round_every_half(ir::Model& model);

}  // namespace onnxvet::validate
