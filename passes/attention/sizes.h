#pragma once

#include "passes/engine/rule.h"

namespace onnxvet::passes::attention {

// Whether two sizes are equal for every caller who gives input axes of one name one size. That proves nothing, so use
// it only where a model that is fed otherwise fails, and gives no wrong result.
bool agree_by_name(const ir::Model& model, const ir::Dim& a, const ir::Dim& b);

inline constexpr const char* kNamesAgree =
    "The inputs of an attention have one batch and length where their axes have one name, and its caches have as "
    "many keys as values. Else the run fails";

// The size of an axis, as a list of one. It is read from the earliest value that has it, so that all layers share it.
const Value* add_size(Patch& patch, const Value* value, int64_t axis);
// The length of a cache, [batch, heads, length, size]. For a graph input it is read from the first cache whose axis has
// that name.
const Value* add_cache_length(Patch& patch, const Value* cache);
// Joins lists of sizes.
const Value* add_shape(Patch& patch, const Inputs& sizes);

}  // namespace onnxvet::passes::attention
