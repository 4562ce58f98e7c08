// ONNX's own Attention.
#include "passes/attention/standard.h"

#include <cmath>
#include <limits>

#include "ir/ops/operands.h"
#include "passes/attention/lowering.h"

namespace onnxvet::passes::attention {
namespace {

using ir::Attention;

// Where a query's whole row is the lowest number, Softmax weighs all keys alike, but Attention gives zeros from
// ONNX Runtime 1.30 on. The next number above masks just as well, and has no such meaning.
const Value* add_above_lowest(Patch& patch, const Value* mask) {
  constexpr float kLowestFloat = std::numeric_limits<float>::lowest();
  const bool is_half = mask->dtype() == ir::DType::Float16;
  const double lowest = is_half ? -65504 : kLowestFloat;
  const double next = is_half ? -65472 : std::nextafter(kLowestFloat, 0.0F);
  const Value* is_lowest = patch.add("Equal", {mask, patch.scalar(mask->dtype(), lowest)});
  return patch.add("Where", {is_lowest, patch.scalar(mask->dtype(), next), mask});
}

// The operator takes its operands by head or packed, and packed ones spare a cache its Transposes.
bool goes_packed(const Block& block, bool has_cache) { return has_cache || block.query.perm.size() != 4; }

}  // namespace

Rewrite write_standard(const Match& m) {
  if (m.opset() < kAttentionOpset) return decline("Attention needs opset 23");
  const auto found = read_attention(m);
  if (!found) return found.declined();
  const auto& [block, mask] = *found;
  Patch patch = start_patch(m, block);
  const bool is_causal = mask.hides_only_future && block.query.length == block.key.length;
  Bias bias = add_bias(m, patch, block, mask, !is_causal);
  if (bias.bias && mask.blind.may_level && !bias.query_gate) bias.bias = add_above_lowest(patch, bias.bias);
  const auto caches = read_caches(m, block);
  const bool has_cache = caches && !is_causal && !widens_batch(m, block, bias.bias);
  const bool is_packed = goes_packed(block, has_cache);
  const auto add_operand = [&](const Operand& x) { return is_packed ? add_packed(patch, x) : add_by_head(patch, x); };

  Operand query = add_widened_query(m, patch, block, add_bias(m, patch, block, mask).bias);
  if (bias.query_gate) {
    const Value* gated = add_gated(patch, add_packed(patch, query), bias.query_gate, query.heads);
    query = read_packed(gated, query.heads).value_or(query);
  }
  const bool shares_heads = before_repeat(block.key).heads == before_repeat(block.value).heads;
  const auto own = [&](const Operand& x) {
    return add_widened(m, patch, block, shares_heads ? before_repeat(x) : x, query);
  };
  const Operand key = has_cache ? caches->keys.fresh : own(block.key);
  const Operand value = has_cache ? caches->values.fresh : own(block.value);
  Inputs inputs{add_operand(query), add_operand(key), add_operand(value),
                add_full_bias(m, patch, bias.bias, query, block.key)};
  if (has_cache) inputs.insert(inputs.end(), {caches->keys.past, caches->values.past});
  ir::Attributes attributes{{"scale", static_cast<float>(block.scale)}};
  if (is_causal) attributes.push_back({"is_causal", int64_t{1}});
  if (is_packed) attributes.insert(attributes.end(), {{"q_num_heads", query.heads}, {"kv_num_heads", key.heads}});
  const Node& fused = patch.add_node("Attention", inputs, attributes, has_cache ? 3 : 1);
  if (has_cache) {
    patch.replace(caches->keys.present, fused.output(Attention::Out::kPresentKey));
    patch.replace(caches->values.present, fused.output(Attention::Out::kPresentValue));
  }
  if (is_packed) return replace_result(patch, block, fused.output(), bias);
  if (!bias.result_gate) return patch.replace(block.result, add_result(patch, block, fused.output()));
  return replace_result(patch, block, add_packed(patch, read_by_head(fused.output()).value_or(query)), bias);
}

}  // namespace onnxvet::passes::attention
