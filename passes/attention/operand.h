#pragma once

#include <optional>

#include "passes/engine/rule.h"

namespace onnxvet::passes::attention {

// Between [batch, length, heads, size] and [batch, heads, length, size], either way.
inline const ir::Ints kSwapHeads = {0, 2, 1, 3};

// The queries, keys or values of an attention, in whatever layout the model has them.
struct Operand {
  const Value* value;
  // Transposes `value` to [..., length, size], where the leading axes hold batch and heads. It is empty for
  // [batch, length, heads * size].
  ir::Ints perm;
  ir::Dim batch;
  int64_t heads;
  ir::Dim length;
  int64_t size;

  // It is [batch, heads, length, size] as it stands.
  bool is_by_head() const { return perm == ir::Ints{0, 1, 2, 3}; }
};

// Nothing where heads and size are not fixed. `heads` tells how a single leading axis divides into batch and heads.
std::optional<Operand> read_operand(const Value* value, ir::Ints perm, int64_t heads = 1);
std::optional<Operand> read_by_head(const Value* value);
// Of [batch, length, heads * size].
std::optional<Operand> read_packed(const Value* value, int64_t heads);

// The operand as it was before each of its heads was repeated for a group of query heads. Else itself.
Operand before_repeat(const Operand& operand);

// Keys or values that are the new ones behind those of earlier calls.
struct Cache {
  const Value* past;
  Operand fresh;
  const Value* present;
};
std::optional<Cache> read_cache(const Operand& operand);
// Whether the caller keeps it between calls: it is a graph input, or a cache, or the repeated heads of either.
bool is_stored(const Operand& operand);

// These leave it to the chain rules to cancel what they add against the exporter's own Reshapes and Transposes.
// [batch, heads, length, size]
const Value* add_by_head(Patch& patch, const Operand& operand);
// [batch, length, heads * size]
const Value* add_packed(Patch& patch, const Operand& operand);
// From [batch, length, heads * size] to [batch, heads, length, size].
const Value* add_unpacked(Patch& patch, const Value* packed, int64_t heads, int64_t size);
// As a list of one.
const Value* add_length(Patch& patch, const Operand& operand);

}  // namespace onnxvet::passes::attention
