// GroupQueryAttention, for a causal attention whose query heads share the heads of a cache. It appends to the cache,
// and can take in the rotation of queries and keys and their Split.
#include <algorithm>

#include "ir/expand/expand.h"
#include "ir/ops/attention.h"
#include "ir/ops/readers.h"
#include "passes/attention/flag_hint.h"
#include "passes/attention/lowering.h"
#include "passes/attention/rules.h"
#include "passes/attention/sizes.h"
#include "passes/fuse_ort/host_sizes.h"
#include "target/spec.h"

namespace onnxvet::passes::attention {
namespace {

using ir::DType;
using ir::GroupQueryAttention;
using ir::OrtRotaryEmbedding;

constexpr std::string_view kOperator = "com.microsoft.GroupQueryAttention";

using HalfHint = FlagHint<struct GroupedQuery>;

// Set once the conversion to half precision has left such a node in float32.
struct Conversion {
  bool is_over = false;
};

const Value* add_int32(Patch& patch, const Value* value) {
  return patch.add("Cast", {value}, {{"to", static_cast<int64_t>(DType::Int32)}});
}

// `size` for each member of the batch.
const Value* add_for_each(Patch& patch, const Value* size, const Value* batch) {
  return patch.add("Expand", {add_int32(patch, fuse_ort::add_size_on_gpu(patch, size)), batch});
}

Rewrite write_grouped(const Match& m) {
  const auto found = read_attention(m);
  if (!found) return found.declined();
  const auto& [block, mask] = *found;
  const auto caches = read_caches(m, block);
  if (!caches) return caches.declined();
  const auto& [keys, values] = *caches;
  const DType type = block.query.value->dtype();
  if (keys.fresh.heads == block.query.heads) return decline("each query head has a head of the cache to itself");
  if (!mask.hides_future) return decline("a query may weigh keys in its future, if only where it is padding");
  if (block.query.size % 8 != 0) return decline("the kernel needs heads of a size that 8 divides");
  if (m.target().on_gpu && type != DType::Float16) {
    if (!m.context().settings().fp16)
      return HalfHint::decline(m, "GroupQueryAttention has a kernel only in half precision: --fp16 allows it");
    if (m.context().state<Conversion>().is_over) return decline("the layer stays in float32");
  }
  Patch patch = start_patch(m, block);
  const Bias bias = add_bias(m, patch, block, mask, !mask.hides_only_future);
  if (widens_batch(m, block, bias.bias) || bias.query_gate) return decline("the mask changes the queries");
  const Value* query = add_packed(patch, block.query);
  const Value* batch = add_size(patch, query, 0);
  const Value* total = add_length(patch, block.key);
  Inputs inputs{query, add_packed(patch, keys.fresh), add_packed(patch, values.fresh), keys.past, values.past};
  inputs.resize(GroupQueryAttention::kQueryLengths + 1);
  inputs[GroupQueryAttention::kLastKeys] = add_for_each(patch, patch.add("Sub", {total, patch.ints({1})}), batch);
  inputs[GroupQueryAttention::kKeyCount] = add_int32(patch, total);
  inputs[GroupQueryAttention::kBias] = add_full_bias(m, patch, bias.bias, block.query, block.key);
  // Without these, it refuses a batch that adds several tokens to a cache.
  inputs[GroupQueryAttention::kQueryLengths] = add_for_each(patch, add_length(patch, block.query), batch);
  ir::Attributes attributes{
      {"num_heads", block.query.heads}, {"kv_num_heads", keys.fresh.heads}, {"scale", static_cast<float>(block.scale)}};
  if (!bias.bias && m.target().on_gpu) attributes.push_back({"local_window_size", kEndlessWindow});
  const Node& fused = patch.add_node(kOperator, inputs, attributes, 3);
  patch.replace(keys.present, fused.output(GroupQueryAttention::Out::kPresentKey));
  patch.replace(values.present, fused.output(GroupQueryAttention::Out::kPresentValue));
  return replace_result(patch, block, fused.output(), bias);
}

Rewrite take_in_rotation(const Match& m) {
  const Node& fused = m.root();
  const Value* count = fused.input(GroupQueryAttention::kKeyCount);
  // Without the lengths of the queries, the CPU provider reads only the first position of a prompt.
  if (fused.int_or("do_rotary", 0) != 0 || !fused.input(GroupQueryAttention::kQueryLengths) || count->rank() != 1) {
    return decline("it rotates already, or does not read each position");
  }
  const Value* cos = m.value("cos");
  const int64_t half = cos->rank() == 2 ? cos->shape()->back().number().value_or(0) : 0;
  for (const auto& [name, heads] : {std::pair{"q", "num_heads"}, std::pair{"k", "kv_num_heads"}}) {
    const Node& rotation = m.node(name);
    const auto operand = read_packed(rotation.input(OrtRotaryEmbedding::kInput), fused.int_or(heads, 0));
    const bool is_plain = rotation.attributes.size() == 1 && rotation.int_or("num_heads", 0) == fused.int_or(heads, 0);
    if (!is_plain || !operand || operand->size != 2 * half || half % 8 != 0 || m.value("positions")->rank() != 2) {
      return decline("it does not rotate whole heads of a size that 16 divides");
    }
  }
  Patch patch = m.patch();
  // The operator wants a row for each key, though it reads only those of the positions.
  const Value* rows = patch.add("Cast", {count}, {{"to", static_cast<int64_t>(DType::Int64)}});
  const Value* pads = add_shape(patch, {patch.ints({0, 0}), rows, patch.ints({0})});
  Inputs inputs(fused.inputs().begin(), fused.inputs().end());
  inputs[GroupQueryAttention::kQuery] = m.node("q").input(OrtRotaryEmbedding::kInput);
  inputs[GroupQueryAttention::kKey] = m.node("k").input(OrtRotaryEmbedding::kInput);
  inputs[GroupQueryAttention::kCos] = patch.add("Pad", {cos, pads});
  inputs[GroupQueryAttention::kSin] = patch.add("Pad", {m.value("sin"), pads});
  inputs[GroupQueryAttention::kPositions] = m.value("positions");
  return patch.replace(fused, patch.add_like(fused, inputs, {{"do_rotary", int64_t{1}}}));
}

Rewrite take_in_split(const Match& m) {
  const Node& fused = m.root();
  const Node& split = m.node("split");
  const auto is_part = [&](size_t index) { return fused.input(index) == split.output(index); };
  if (split.outputs().size() != 3 || ir::read_axis(split, 0) != 2 || !is_part(GroupQueryAttention::kKey) ||
      !is_part(GroupQueryAttention::kValue)) {
    return decline("query, key and value are not the parts of one value");
  }
  Inputs inputs(fused.inputs().begin(), fused.inputs().end());
  inputs[GroupQueryAttention::kQuery] = split.input(0);
  inputs[GroupQueryAttention::kKey] = inputs[GroupQueryAttention::kValue] = nullptr;
  Patch patch = m.patch();
  return patch.replace(fused, patch.add_like(fused, inputs));
}

// The other rules fuse the expansion anew.
Rewrite spell_out_float32(const Match& m) {
  const Node& fused = m.root();
  if (!m.target().on_gpu || !m.context().settings().fp16 || fused.input(0)->dtype() != DType::Float32) {
    return decline("it has a kernel");
  }
  Patch patch = m.patch();
  const std::vector<Value*> outputs = ir::expand_node(fused, m.opset(), patch.draft());
  if (outputs.empty()) return decline("it has a form that is not spelled out");
  m.context().state<Conversion>().is_over = true;
  patch.infer_draft();
  for (const Value* output : fused.outputs()) {
    if (output && output->is_used()) patch.replace(output, outputs.at(output->index()));
  }
  return patch;
}

}  // namespace

void add_grouped_query_rules(Rules& rules) {
  const std::string op(kOperator);
  const std::string rotation = ":com.microsoft.RotaryEmbedding(_, positions, cos, sin)";
  rules.push_back(HalfHint::added_to(
      ort_rule("attention/grouped-query", "Replace a causal attention whose heads share a cache by GroupQueryAttention",
               Phase::Recognize, block_patterns(), write_grouped)));
  rules.push_back(ort_rule("attention/grouped-rotary", "Let GroupQueryAttention rotate its queries and keys",
                           Phase::Recognize, {op + "(q" + rotation + ", k" + rotation + ", ...)"}, take_in_rotation));
  rules.push_back(ort_rule("attention/grouped-split", "Let GroupQueryAttention split query, key and value itself",
                           Phase::Merge, {op + "(split:&Split(...), ...)"}, take_in_split));
  rules.push_back(ort_rule("attention/grouped-float32",
                           "Write a GroupQueryAttention that --fp16 left in float32 in a form that the GPU runs",
                           Phase::Half, {op + "(_, ...)"}, spell_out_float32));
}

}  // namespace onnxvet::passes::attention
