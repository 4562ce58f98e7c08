// ONNX Runtime's operators for transformers.
#include "ir/infer/operators.h"
#include "ir/ops/attention.h"

namespace onnxvet::ir {
namespace {

int64_t heads_of(const Site& site, std::string_view attribute) {
  const int64_t heads = site.node().int_or(attribute, 0);
  if (heads <= 0) throw Undecided();
  return heads;
}

void multi_head_attention(Site& site) {
  using Op = MultiHeadAttention;
  for (const size_t output : {Op::Out::kPresentKey, Op::Out::kPresentValue}) site.set_type(site.dtype(0), output);
  const int64_t heads = heads_of(site, "num_heads");
  const Shape& query = site.shape_of_at_least(Op::kQuery, 3, "query");
  if (!site.has(Op::kValue)) {
    return site.set_shape({query[0], query[1], query.size() == 3 ? query[2] : heads * query.back()});
  }
  const Shape& key = site.shape_of_at_least(Op::kKey, 3, "key");
  const Shape& value = site.shape_of_at_least(Op::kValue, 3, "value");
  if (key.size() == 3) site.demand_equal(query[0], key[0]);
  site.set_shape({query[0], query[1], value.size() == 3 ? value[2] : heads * value.back()});
  if (key.size() != 3 || value.size() != 3 || site.has(Op::kPastLength)) return;
  const auto present = [&](size_t past, const Shape& fresh, size_t output) {
    const Shape* old = site.has(past) ? &site.shape(past, 4, "cache") : nullptr;
    if (old) site.demand_equal((*old)[0], fresh[0]);
    site.set_shape({fresh[0], heads, old ? (*old)[2] + fresh[1] : fresh[1], floor_divide(fresh[2], heads)}, output);
  };
  present(Op::kPastKey, key, Op::Out::kPresentKey);
  present(Op::kPastValue, value, Op::Out::kPresentValue);
  if (site.has(Op::kBias) && site.has(Op::kPastKey) && site.facts(Op::kBias).shape) {
    site.expect_equal(site.shape(Op::kBias, 4, "bias")[3], site.shape(Op::kPastKey)[2] + key[1]);
  }
}

void projecting_attention(Site& site) {
  site.set_type(site.dtype(0), 1);
  const Shape& input = site.shape(ProjectingAttention::kInput, 3, "input");
  const Ints widths = site.node().ints_or("qkv_hidden_sizes", {});
  const Dim all = site.shape(ProjectingAttention::kWeight, 2, "weight")[1];
  site.set_shape({input[0], input[1], widths.size() == 3 ? Dim(widths[2]) : floor_divide(all, 3)});
}

void group_query_attention(Site& site) {
  using Op = GroupQueryAttention;
  const int64_t heads = heads_of(site, "num_heads");
  const int64_t key_heads = heads_of(site, "kv_num_heads");
  const Shape& query = site.shape(Op::kQuery, 3, "query");
  const Dim size = floor_divide(query[2], site.has(Op::kKey) ? heads : heads + (2 * key_heads));
  site.set_shape({query[0], query[1], heads * size});
  for (const auto& [past, output] :
       {std::pair{Op::kPastKey, Op::Out::kPresentKey}, std::pair{Op::kPastValue, Op::Out::kPresentValue}}) {
    site.set_type(site.dtype(site.has(past) ? past : Op::kQuery), output);
    if (!site.facts(past).shape || site.node().int_or("sliding_window_cache", 0) != 0) continue;
    const Shape& old = site.shape(past, 4, "cache");
    site.demand_equal(old[0], query[0]);
    // A cache with room to spare keeps its length.
    const auto total = site.scalar(Op::kKeyCount);
    site.set_shape({query[0], old[1], total ? maximum(*total, old[2]) : site.unknown_size(), old[3]}, output);
  }
}

void bias_split_gelu(Site& site) {
  Shape shape = site.shape(0, 3, "input");
  shape.back() = floor_divide(shape.back(), 2);
  site.set_shape(std::move(shape));
}

void gated_swish(Site& site) {
  Shape shape = site.shape_of_at_least(0, 1, "gate");
  if (!site.has(1)) shape.back() = floor_divide(shape.back(), 2);
  site.set_shape(std::move(shape));
}

}  // namespace

void add_transformers(OperatorTable& table) {
  table.add_microsoft("MultiHeadAttention", multi_head_attention);
  table.add_microsoft("Attention", projecting_attention);
  table.add_microsoft("GroupQueryAttention", group_query_attention);
  table.add_microsoft("BiasSplitGelu", bias_split_gelu);
  table.add_microsoft("SwiGLU", gated_swish);
}

}  // namespace onnxvet::ir
