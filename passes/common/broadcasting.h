#pragma once

#include "ir/graph.h"

namespace onnxvet::passes {

// Whether both have a known shape, and provably the same.
bool same_shape(const ir::Value& a, const ir::Value& b);
// Whether broadcasting `operand` against `data` provably gives the shape of `data`.
bool broadcasts_into(const ir::Value& operand, const ir::Value& data);

}  // namespace onnxvet::passes
