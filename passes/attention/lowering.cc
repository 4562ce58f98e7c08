#include "passes/attention/lowering.h"

#include <algorithm>

#include "passes/attention/sizes.h"
#include "target/spec.h"

namespace onnxvet::passes::attention {
namespace {

using ir::Dim;

bool fits_into(const Match& m, const Dim& size, const Dim& into, bool trusts_names) {
  return size == into || ir::broadcast(size, into) == into ||
         (trusts_names && agree_by_name(m.context().model(), ir::broadcast(size, into), into));
}

const Value* add_batch(Patch& patch, const Operand& operand) { return add_size(patch, add_by_head(patch, operand), 0); }

Operand add_expanded(Patch& patch, const Operand& operand, const Value* batch, const Value* length) {
  const Value* target = add_shape(patch, {batch, length, patch.ints({1})});
  return read_packed(patch.add("Expand", {add_packed(patch, operand), target}), operand.heads).value_or(operand);
}

}  // namespace

Checked<Meaning> read_attention(const Match& m) {
  const auto block = read_block(m);
  if (!block) return block.unfit();
  // Before it, too many of the operators that prepare a mask are missing.
  if (m.opset() < 11) return Unfit{"it needs opset 11"};
  const auto mask = read_mask(m, *block);
  if (!mask) return mask.unfit();
  return Meaning{*block, *mask};
}

Checked<Caches> read_caches(const Match& m, const Block& block) {
  const auto keys = read_cache(before_repeat(block.key));
  const auto values = read_cache(before_repeat(block.value));
  if (!keys || !values || keys->present == values->present) return Unfit{"it has no cache"};
  if (&keys->present->graph() != &m.root().graph() || &values->present->graph() != &m.root().graph()) {
    return Unfit{"the cache grows in another graph"};
  }
  if (keys->fresh.heads != values->fresh.heads || keys->fresh.size != values->fresh.size) {
    return Unfit{"the heads of keys and values differ"};
  }
  for (const Operand& fresh : {keys->fresh, values->fresh}) {
    if (!agree_by_name(m.context().model(), fresh.length, block.query.length) ||
        !agree_by_name(m.context().model(), fresh.batch, block.query.batch)) {
      return Unfit{"the new keys may not be those of the queries"};
    }
  }
  return Caches{*keys, *values};
}

bool widens_batch(const Match& m, const Block& block, const Value* bias) {
  return bias && !fits_into(m, bias->shape()->front(), block.query.batch, block.trusts_names);
}

Operand add_widened_query(const Match& m, Patch& patch, const Block& block, const Value* bias) {
  Operand query = block.query;
  for (const Operand& other : {block.key, block.value}) {
    if (fits_into(m, other.batch, query.batch, block.trusts_names)) continue;
    query = add_expanded(patch, query, add_batch(patch, other), patch.ints({1}));
  }
  if (!bias) return query;
  const bool has_batch = fits_into(m, bias->shape()->front(), query.batch, block.trusts_names);
  const bool has_rows = fits_into(m, (*bias->shape())[2], query.length, block.trusts_names);
  if (has_batch && has_rows) return query;
  return add_expanded(patch, query, has_batch ? patch.ints({1}) : add_size(patch, bias, 0),
                      has_rows ? patch.ints({1}) : add_size(patch, bias, 2));
}

Operand add_widened(const Match& m, Patch& patch, const Block& block, const Operand& keys, const Operand& query) {
  if (keys.batch == query.batch ||
      (block.trusts_names && agree_by_name(m.context().model(), keys.batch, query.batch))) {
    return keys;
  }
  if (!is_stored(keys)) return add_expanded(patch, keys, add_batch(patch, query), patch.ints({1}));
  const Value* target = add_shape(patch, {add_batch(patch, query), patch.ints({1, 1, 1})});
  return read_by_head(patch.add("Expand", {keys.value, target})).value_or(keys);
}

Patch start_patch(const Match& m, const Block& block) {
  Patch patch = m.patch();
  const bool is_plain = block.query.batch == block.key.batch && block.query.batch == block.value.batch &&
                        block.terms.empty() && !read_cache(before_repeat(block.key));
  const bool is_fixed = block.query.batch.is_number() && block.key.length.is_number();
  if (block.trusts_names && !is_plain && !is_fixed) patch.assume(kNamesAgree);
  return patch;
}

bool is_half_on_gpu(const Match& m, ir::DType type) {
  return m.target().on_gpu && (type == ir::DType::Float16 || m.context().settings().fp16);
}

Patch& replace_result(Patch& patch, const Block& block, const Value* packed, const Bias& bias) {
  const int64_t heads = block.query.heads;
  const Value* gated = add_gated(patch, packed, bias.result_gate, heads);
  return patch.replace(block.result, add_result(patch, block, add_unpacked(patch, gated, heads, block.value.size)));
}

}  // namespace onnxvet::passes::attention
