#pragma once

#include "ir/model.h"

namespace onnxvet::validate {

// Some node reads or makes this type, as far as that shows without inference.
bool computes_in(const ir::Model& model, ir::DType type);

// ONNX Runtime's CPU provider has few float16 kernels. It casts around a float32 one, and drops the casts between two
// such nodes, so that nothing is rounded and nothing overflows. This makes it store every float16 value of an inferred
// model, in subgraphs and functions too, as a GPU does.
void round_every_half(ir::Model& model);

// For bfloat16 it does not even cast. This makes each such node of an inferred model compute in float32, between Casts
// from and to bfloat16.
void emulate_bfloat16(ir::Model& model);

}  // namespace onnxvet::validate
