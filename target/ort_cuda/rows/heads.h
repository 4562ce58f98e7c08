#pragma once

#include <optional>

#include "ir/ops/attention.h"
#include "ir/ops/operands.h"
#include "target/constraint.h"

// The sizes of an attention's operands, which are [batch, heads, length, head size] or [batch, length, heads * head
// size].
namespace onnxvet::target {

inline std::optional<int64_t> head_size(const Site& site, size_t operand, int64_t heads) {
  const std::optional<int64_t> last = site.rank(operand) >= 3 ? site.shape(operand)->back().number() : std::nullopt;
  if (!last || site.rank(operand) > 3) return last;
  return heads > 0 ? std::optional(*last / heads) : std::nullopt;
}

inline std::optional<ir::Dim> length_of(const Site& site, size_t operand) {
  const int64_t rank = site.rank(operand);
  return rank == 3 || rank == 4 ? std::optional((*site.shape(operand))[rank - 2]) : std::nullopt;
}

// Only what is proven counts: exporters give queries and keys axes of their own that are always fed alike.
inline bool lengths_differ(const Site& site) {
  const std::optional<ir::Dim> queries = length_of(site, ir::Attention::kQuery);
  const std::optional<ir::Dim> keys = length_of(site, ir::Attention::kKey);
  return queries && keys && ir::provably_different(*queries, *keys);
}

inline bool value_heads_differ(const Site& site, int64_t heads) {
  const std::optional<int64_t> key = head_size(site, ir::Attention::kKey, heads);
  const std::optional<int64_t> value = head_size(site, ir::Attention::kValue, heads);
  return key && value && key != value;
}

// Without a key operand, the first one holds keys and values too.
inline std::optional<int64_t> grouped_head_size(const Site& site) {
  using Operands = ir::GroupQueryAttention;
  const int64_t packed = site.node.input(Operands::kKey) ? 0 : 2 * site.node.int_or("kv_num_heads", 0);
  return head_size(site, Operands::kQuery, site.node.int_or("num_heads", 0) + packed);
}

}  // namespace onnxvet::target
