// The forms of MultiHeadAttention. Its mask of keys is slower on the GPU than the nodes that it would replace, so a
// mask goes in as a bias, as lengths, or as the causal flag.
#include "ir/ops/attention.h"
#include "ir/ops/axes.h"
#include "passes/attention/flag_hint.h"
#include "passes/attention/lowering.h"
#include "passes/attention/rules.h"
#include "passes/attention/sizes.h"
#include "passes/attention/standard.h"
#include "target/spec.h"

namespace onnxvet::passes::attention {
namespace {

using ir::MultiHeadAttention;

constexpr std::string_view kOperator = "com.microsoft.MultiHeadAttention";
constexpr const char* kStandardSharesHeads = "the standard Attention shares heads without copying them";

ir::Attributes attributes_for(const Block& block, bool is_causal) {
  ir::Attributes attributes{{"num_heads", block.query.heads}, {"scale", static_cast<float>(block.scale)}};
  if (is_causal) attributes.push_back({"unidirectional", int64_t{1}});
  return attributes;
}

// The operator has a key head for each query head. They are repeated in the layout that they go in with.
const Value* add_repeated(Patch& patch, const Operand& keys, int64_t heads, bool by_head) {
  const Value* value = by_head ? add_by_head(patch, keys) : add_packed(patch, keys);
  if (keys.heads == heads) return value;
  ir::Ints owners;
  for (int64_t head = 0; head < heads; ++head) owners.push_back(head / (heads / keys.heads));
  if (by_head) return patch.add("Gather", {value, patch.ints(owners)}, {{"axis", int64_t{1}}});
  const Value* cut = patch.add("Reshape", {value, patch.ints({0, 0, keys.heads, keys.size})});
  const Value* repeated = patch.add("Gather", {cut, patch.ints(owners)}, {{"axis", int64_t{2}}});
  return patch.add("Reshape", {repeated, patch.ints({0, 0, heads * keys.size})});
}

// Keys and values go in by head where the model needs them so anyway.
bool stay_by_head(const Block& block) {
  const auto is_kept = [](const Operand& keys) {
    return is_stored(keys) || (keys.is_by_head() && keys.value->is_output());
  };
  return block.key.size == block.value.size &&
         (is_kept(before_repeat(block.key)) || is_kept(before_repeat(block.value)));
}

enum class Hiding : uint8_t { Bias, Lengths };

Rewrite write_without_cache(const Match& m, const Block& block, const Mask& mask, Hiding hiding) {
  Patch patch = start_patch(m, block);
  const bool by_head = stay_by_head(block);
  // Without a cache of its own, the providers agree on the diagonal only for as many keys as queries.
  const bool is_causal = mask.hides_only_future && block.query.length == block.key.length;
  const Bias bias = add_bias(m, patch, block, mask, hiding == Hiding::Bias && !is_causal);
  const Value* any_term = hiding == Hiding::Bias && !is_causal ? bias.bias : add_bias(m, patch, block, mask).bias;
  const Operand query = add_widened_query(m, patch, block, any_term);
  Inputs inputs(MultiHeadAttention::kBias + 1);
  inputs[MultiHeadAttention::kQuery] = add_gated(patch, add_packed(patch, query), bias.query_gate, query.heads);
  for (const size_t index : {MultiHeadAttention::kKey, MultiHeadAttention::kValue}) {
    const Operand& given = index == MultiHeadAttention::kKey ? block.key : block.value;
    inputs[index] =
        add_repeated(patch, add_widened(m, patch, block, before_repeat(given), query), query.heads, by_head);
  }
  if (hiding == Hiding::Lengths) {
    const Value* batch = add_size(patch, inputs[MultiHeadAttention::kQuery], 0);
    inputs[MultiHeadAttention::kKeyMask] = add_key_counts(patch, block, mask, batch);
  }
  inputs[MultiHeadAttention::kBias] = add_full_bias(m, patch, bias.bias, query, block.key);
  return replace_result(patch, block, patch.add(kOperator, inputs, attributes_for(block, is_causal)), bias);
}

Rewrite write_multi_head(const Match& m) {
  const auto found = read_attention(m);
  if (!found) return found.declined();
  const Block& block = found->block;
  if (!m.target().on_gpu && m.opset() >= kAttentionOpset && before_repeat(block.key).heads < block.query.heads) {
    return decline(kStandardSharesHeads);
  }
  return write_without_cache(m, block, found->mask, Hiding::Bias);
}

// [batch, a, first, second, size] with `first` and `second` swapped, as [batch, rows, width].
const Value* add_regrouped(Patch& patch, const Value* packed, int64_t first, int64_t second, int64_t size,
                           int64_t width) {
  const Value* cut = patch.add("Reshape", {packed, patch.ints({0, -1, first, second, size})});
  const Value* swapped = patch.add("Transpose", {cut}, {{"perm", ir::Ints{0, 1, 3, 2, 4}}});
  return patch.add("Reshape", {swapped, patch.ints({0, -1, width})});
}

// The query heads that share a head of the cache go in as more queries of one head. That moves the few queries, where
// repeating the heads would copy the whole cache several times.
Rewrite write_folded(const Match& m) {
  const auto found = read_attention(m);
  if (!found) return found.declined();
  const auto& [block, mask] = *found;
  const Operand key = before_repeat(block.key);
  const Operand value = before_repeat(block.value);
  const int64_t heads = block.query.heads;
  if (key.heads == heads || key.heads != value.heads || !stay_by_head(block)) {
    return decline("its query heads share no cache");
  }
  if (!m.target().on_gpu && m.opset() >= kAttentionOpset) return decline(kStandardSharesHeads);
  Patch patch = start_patch(m, block);
  const Bias bias = add_bias(m, patch, block, mask);
  if (bias.bias && ir::fixed_size(*bias.bias, 1) != 1) return decline("each head has a bias of its own");
  const Operand query = add_widened_query(m, patch, block, bias.bias);
  const int64_t group = heads / key.heads;
  const Value* gated = add_gated(patch, add_packed(patch, query), bias.query_gate, heads);
  Inputs inputs{add_regrouped(patch, gated, key.heads, group, key.size, key.heads * key.size),
                add_by_head(patch, add_widened(m, patch, block, key, query)),
                add_by_head(patch, add_widened(m, patch, block, value, query))};
  if (const Value* full = add_full_bias(m, patch, bias.bias, query, block.key)) {
    const Value* lifted = patch.add_with_axes("Unsqueeze", full, {3});
    const Value* repeated = patch.add("Expand", {lifted, patch.ints({1, 1, 1, group, 1})});
    inputs.resize(MultiHeadAttention::kBias + 1);
    inputs.back() =
        patch.add("Reshape", {repeated, add_shape(patch, {patch.ints({0, 1, -1}), add_size(patch, full, 3)})});
  }
  const Value* fused =
      patch.add(kOperator, inputs, {{"num_heads", key.heads}, {"scale", static_cast<float>(block.scale)}});
  return replace_result(patch, block, add_regrouped(patch, fused, group, key.heads, key.size, heads * key.size), bias);
}

Rewrite write_with_lengths(const Match& m) {
  const auto found = read_attention(m);
  if (!found) return found.declined();
  const auto& [block, mask] = *found;
  if (!mask.hides_only_padding) return decline("the mask is not just the padding of an input");
  if (!is_half_on_gpu(m, block.query.value->dtype()) || !mask.soft.empty() || is_stored(block.key)) {
    return decline("lengths are faster only in half precision on a GPU, with no other bias and no cache");
  }
  if (!m.context().settings().right_padded) {
    return LengthsHint::decline(m,
                                text("'{}' may have its zeros anywhere: --assume right-padded allows a faster kernel",
                                     mask.padded_input->name));
  }
  return write_without_cache(m, block, mask, Hiding::Lengths);
}

Rewrite write_cached(const Match& m) {
  const auto found = read_attention(m);
  if (!found) return found.declined();
  const auto& [block, mask] = *found;
  const auto caches = read_caches(m, block);
  if (!caches) return caches.declined();
  const auto& [keys, values] = *caches;
  if (keys.fresh.heads != block.query.heads) return decline("query heads share the heads of the cache");
  // The causal flag beside a bias keeps each step of decoding from cuDNN: see write_steady.
  const bool avoids_cudnn = is_half_on_gpu(m, block.query.value->dtype());
  const bool is_causal = mask.hides_only_future || (mask.hides_future && avoids_cudnn);
  Patch patch = start_patch(m, block);
  const Bias bias = add_bias(m, patch, block, mask, !mask.hides_only_future || avoids_cudnn);
  if (widens_batch(m, block, bias.bias)) return decline("the mask may have a larger batch than the cache");
  const Operand query = add_widened_query(m, patch, block, bias.bias);
  const Inputs inputs{add_gated(patch, add_packed(patch, query), bias.query_gate, query.heads),
                      add_packed(patch, keys.fresh),
                      add_packed(patch, values.fresh),
                      nullptr,
                      nullptr,
                      add_full_bias(m, patch, bias.bias, query, block.key),
                      keys.past,
                      values.past};
  const Node& fused = patch.add_node(kOperator, inputs, attributes_for(block, is_causal), 3);
  patch.replace(keys.present, fused.output(MultiHeadAttention::Out::kPresentKey));
  patch.replace(values.present, fused.output(MultiHeadAttention::Out::kPresentValue));
  return replace_result(patch, block, fused.output(), bias);
}

// On Hopper and later the provider gives half precision to cuDNN, which compiles a kernel for each new number of keys:
// 50 to 460 ms for each token of a growing cache. It does not with a mask of keys, even one that hides none.
Rewrite write_steady(const Match& m) {
  const Node& fused = m.root();
  const Value* query = fused.input(MultiHeadAttention::kQuery);
  const Value* bias = fused.input(MultiHeadAttention::kBias);
  const Value* past = fused.input(MultiHeadAttention::kPastKey);
  if (query->rank() != 3 || !is_half_on_gpu(m, query->dtype())) return decline("cuDNN would not run it");
  if (fused.input(MultiHeadAttention::kKeyMask) || fused.input(MultiHeadAttention::kPastLength) ||
      (past && bias && fused.int_or("unidirectional", 0) != 0)) {
    return decline("it has a steady kernel already");
  }
  const auto keys = past ? read_packed(m.value("key"), 1) : read_by_head(m.value("key"));
  if (!keys || (past ? past->rank() != 4 : !read_cache(before_repeat(*keys)))) return decline("it has no cache");
  if ((past ? (*past->shape())[2] : keys->length).is_number()) return decline("its cache does not grow");
  Patch patch = m.patch();
  const Value* count = bias && bias->rank() == 4 ? add_size(patch, bias, 3) : nullptr;
  if (!count) count = add_length(patch, *keys);
  if (past && !(bias && bias->rank() == 4)) count = patch.add("Add", {add_cache_length(patch, past), count});
  Inputs inputs(fused.inputs().begin(), fused.inputs().end());
  inputs.resize(std::max(inputs.size(), MultiHeadAttention::kKeyMask + 1));
  inputs[MultiHeadAttention::kKeyMask] =
      patch.add("ConstantOfShape", {add_shape(patch, {add_size(patch, query, 0), count})},
                {{"value", ir::Tensor::filled(ir::DType::Int32, {1}, 1)}});
  return patch.replace(fused, patch.add_like(fused, inputs));
}

}  // namespace

void add_multi_head_rules(Rules& rules) {
  rules.push_back(ort_rule("attention/cached", "Replace an attention and the growth of its cache by MultiHeadAttention",
                           Phase::Recognize, block_patterns(), write_cached));
  rules.push_back(LengthsHint::added_to(
      ort_rule("attention/lengths", "With --assume right-padded: give MultiHeadAttention lengths in place of a mask",
               Phase::Recognize, block_patterns(), write_with_lengths)));
  rules.push_back(ort_rule("attention/folded-groups",
                           "Give MultiHeadAttention the query heads that share a cache as more queries",
                           Phase::Recognize, block_patterns(), write_folded));
  rules.push_back(ort_rule("attention/multi-head", "Replace an attention by MultiHeadAttention", Phase::Recognize,
                           block_patterns(), write_multi_head));
  rules.push_back(ort_rule("attention/steady-kernel",
                           "Keep a growing cache from cuDNN, which would compile a kernel for each length",
                           Phase::TargetFuse, {std::string(kOperator) + "(_, key, ...)"}, write_steady));
}

}  // namespace onnxvet::passes::attention
