#pragma once

#include "passes/attention/mask.h"

// Writes a mask as the input of a kernel. Each layer writes the same nodes, so they merge and run once.
namespace onnxvet::passes::attention {

// A gate is 0 for some queries and 1 for the others, and broadcasts to [batch, heads, queries, 1].
struct Bias {
  const Value* bias = nullptr;  // [batch or 1, heads or 1, queries or 1, keys or 1]
  const Value* query_gate = nullptr;
  const Value* result_gate = nullptr;
};
// `with_hiding` is false where the kernel is told in another way which keys to hide.
Bias add_bias(const Match& m, Patch& patch, const Block& block, const Mask& mask, bool with_hiding = true);

// Kernels broadcast a bias over batch and heads only.
const Value* add_full_bias(const Match& m, Patch& patch, const Value* bias, const Operand& query, const Operand& key);

// For a mask that hides only padding: how many keys each member of the batch has, as int32.
const Value* add_key_counts(Patch& patch, const Block& block, const Mask& mask, const Value* batch);

// Multiplies [batch, queries, heads * size] by a gate, if there is one.
const Value* add_gated(Patch& patch, const Value* packed, const Value* gate, int64_t heads);

}  // namespace onnxvet::passes::attention
