#pragma once

#include "passes/attention/bias.h"

// What the forms of an attention share.
namespace onnxvet::passes::attention {

struct Meaning {
  Block block;
  Mask mask;
};
Checked<Meaning> read_attention(const Match& m);

// The keys and values of one cache.
struct Caches {
  Cache keys;
  Cache values;
};
// Unfit unless a kernel can append to the cache itself.
Checked<Caches> read_caches(const Match& m, const Block& block);

// Spelled out, the operands of an attention broadcast, and in a kernel they do not. These Expand an operand where that
// cannot be ruled out.
Operand add_widened_query(const Match& m, Patch& patch, const Block& block, const Value* bias);
Operand add_widened(const Match& m, Patch& patch, const Block& block, const Operand& keys, const Operand& query);
// Whether `add_widened_query` would add to the batch.
bool widens_batch(const Match& m, const Block& block, const Value* bias);

// A patch that states what every form of the block takes for granted.
Patch start_patch(const Match& m, const Block& block);

// Whether the kernel will be one of the GPU's for half precision.
bool is_half_on_gpu(const Match& m, ir::DType type);

// Replaces the block's result by `packed`, [batch, queries, heads * size].
Patch& replace_result(Patch& patch, const Block& block, const Value* packed, const Bias& bias);

}  // namespace onnxvet::passes::attention
