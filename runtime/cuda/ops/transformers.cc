// ONNX Runtime's operators for transformers.
#include <algorithm>
#include <cmath>

#include "ir/ops/attention.h"
#include "runtime/cuda/kernels/movement.h"
#include "runtime/cuda/kernels/rows.h"
#include "runtime/cuda/ops/attention.h"
#include "runtime/cuda/ops/registry.h"

namespace onnxvet::cuda {
namespace {

using ir::GroupQueryAttention;
using ir::MultiHeadAttention;
using ir::OrtRotaryEmbedding;
using ir::ProjectingAttention;

// Each is [batch, heads, sequence, size].
struct Operands {
  Tensor queries;
  Tensor keys;
  Tensor values;
};

// softmax(scale * queries @ keys' + biases) @ values, with the heads joined. Absent biases do not count.
Tensor attend(const Call& call, const Operands& x, const std::vector<Tensor>& biases) {
  const float given = call.float_or("scale", 0);
  const float scale = given != 0 ? given : 1 / std::sqrt(static_cast<float>(x.queries.dim(3)));
  require(x.keys.dim(0) == x.queries.dim(0) && x.values.dim(0) == x.queries.dim(0), "the batches differ");
  Tensor scores =
      grouped_product(widen(x.queries), widen(x.keys), {.transpose_b = true, .alpha = scale, .tf32 = call.tf32()});
  for (const Tensor& bias : biases) scores = plus(scores, bias);
  const Tensor mixed = grouped_product(softmax(scores, -1), widen(x.values), {.tf32 = call.tf32()});
  return join_heads(cast(mixed, call.input(0).dtype()));
}

Tensor given_bias(const Call& call, size_t index, const Operands& x) {
  const Tensor bias = call.optional(index);
  require(!bias || (bias.rank() == 4 && bias.dim(2) == x.queries.dim(2) && bias.dim(3) == x.keys.dim(2)),
          "the bias needs a row for each query and a column for each key");
  return bias;
}

// From a length for each member of the batch, or a flag for each of its keys.
Tensor key_mask_bias(const Call& call, size_t index, const Operands& x) {
  if (!call.has(index)) return {};
  const Tensor& mask = call.input(index);
  const int64_t batch = x.queries.dim(0);
  const int64_t keys = x.keys.dim(2);
  const bool has_lengths = mask.dims() == Dims{batch};
  support_only(has_lengths || mask.dims() == Dims{batch, keys}, "a mask of this shape");
  const Tensor visible = has_lengths ? apply(Op::Less, iota({keys}), mask.reshaped({batch, 1, 1, 1}))
                                     : apply(Op::Less, Tensor::integer(0), mask.reshaped({batch, 1, 1, keys}));
  return where(visible, Tensor::real(0), Tensor::real(call.float_or("mask_filter_value", -10000)));
}

Tensor future_bias(const Operands& x, int64_t past) { return causal_bias(x.queries.dim(2), x.keys.dim(2), past); }

void multi_head_attention(const Call& call) {
  using Op = MultiHeadAttention;
  support_only(call.has(Op::kValue) && !call.has(Op::kPastLength) && !call.wants(Op::Out::kScores),
               "packed operands, a cache of fixed length, or the scores as an output");
  int64_t next_bias = 0;
  const auto operand = [&](size_t index) {
    const Tensor& x = call.input(index);
    if (x.rank() != 3 || !call.has(Op::kProjectionBias)) return by_head(x, call.int_or("num_heads", 0));
    const Tensor bias = slice(call.input(Op::kProjectionBias), 0, next_bias, x.dim(2));
    next_bias += x.dim(2);
    return by_head(plus(x, bias), call.int_or("num_heads", 0));
  };
  Operands x{operand(Op::kQuery), operand(Op::kKey), operand(Op::kValue)};
  const int64_t past = call.has(Op::kPastKey) ? call.input(Op::kPastKey).dim(2) : 0;
  const bool is_causal = call.flag("unidirectional") && x.queries.dim(2) > 1;
  // ONNX Runtime's own kernels align such a mask in different ways.
  support_only(!is_causal || x.keys.dim(2) == x.queries.dim(2),
               "a causal mask over more or fewer new keys than queries");
  if (call.has(Op::kPastKey)) {
    x.keys = concat({call.input(Op::kPastKey), x.keys}, 2);
    x.values = concat({call.input(Op::kPastValue), x.values}, 2);
  }
  call.give(Op::Out::kPresentKey, x.keys);
  call.give(Op::Out::kPresentValue, x.values);
  call.give(attend(call, x,
                   {given_bias(call, Op::kBias, x), key_mask_bias(call, Op::kKeyMask, x),
                    is_causal ? future_bias(x, past) : Tensor()}));
}

void projecting_attention(const Call& call) {
  using Op = ProjectingAttention;
  support_only(!call.has(Op::kPast) && call.output_count() == 1 && !call.flag("do_rotary"), "a cache or a rotation");
  const Tensor& weight = call.input(Op::kWeight);
  const Dims widths = call.ints_or("qkv_hidden_sizes", Dims(3, weight.dim(1) / 3));
  require(widths.size() == 3 && widths[0] + widths[1] + widths[2] == weight.dim(1), "the weight has other columns");
  const Tensor all =
      plus(matmul(call.input(Op::kInput), weight, {.tf32 = call.tf32()}), call.optional(Op::kProjectionBias));
  const auto operand = [&](int64_t start, int64_t width) {
    return by_head(slice(all, 2, start, width), call.int_or("num_heads", 0));
  };
  const Operands x{operand(0, widths[0]), operand(widths[0], widths[1]), operand(widths[0] + widths[1], widths[2])};
  call.give(attend(call, x,
                   {given_bias(call, Op::kBias, x), key_mask_bias(call, Op::kKeyMask, x),
                    call.flag("unidirectional") ? future_bias(x, 0) : Tensor()}));
}

Tensor rows_at(const Tensor& table, const Tensor& positions) { return gather(table, positions, 0); }

bool are_all(const Tensor& numbers, int64_t wanted) {
  return std::ranges::all_of(numbers.ints(), [wanted](int64_t number) { return number == wanted; });
}

// What lies beyond a member's own length is not specified, so only full caches have one right result.
void support_only_full_cache(const Call& call) {
  using Op = GroupQueryAttention;
  bool is_plain = call.has(Op::kPastKey) && !call.wants(Op::Out::kScores) && call.float_or("softcap", 0) == 0 &&
                  call.int_or("smooth_softmax", 0) != 1 && call.flag("causal", true) &&
                  !call.flag("sliding_window_cache") && (!call.flag("do_rotary") || call.has(Op::kPositions));
  for (size_t other = Op::kHeadSink; other < Op::kQueryLengths; ++other) is_plain = is_plain && !call.has(other);
  support_only(is_plain, "more than a cache, a bias, a window and a rotation by given positions");
  const int64_t queries = call.input(Op::kQuery).dim(1);
  const int64_t keys = call.input(Op::kPastKey).dim(2) + queries;
  support_only(are_all(call.input(Op::kKeyCount), keys) && are_all(call.input(Op::kLastKeys), keys - 1) &&
                   (!call.has(Op::kQueryLengths) || are_all(call.input(Op::kQueryLengths), queries)),
               "a cache or queries with padding");
}

void group_query_attention(const Call& call) {
  using Gqa = GroupQueryAttention;
  support_only_full_cache(call);
  const int64_t heads = call.int_or("num_heads", 0);
  const int64_t key_heads = call.int_or("kv_num_heads", 0);
  const int64_t size = call.input(Gqa::kPastKey).dim(3);
  const auto operand = [&](size_t index, int64_t first_head, int64_t count) {
    const Tensor x = call.has(Gqa::kKey) ? call.input(index) : slice(call.input(0), 2, first_head * size, count * size);
    if (index == Gqa::kValue || !call.flag("do_rotary")) return by_head(x, count);
    const Tensor& positions = call.input(Gqa::kPositions);
    return by_head(rotate(x, {.cos = rows_at(call.input(Gqa::kCos), positions),
                              .sin = rows_at(call.input(Gqa::kSin), positions),
                              .heads = count,
                              .width = 2 * call.input(Gqa::kCos).dim(1),
                              .interleaved = call.flag("rotary_interleaved")}),
                   count);
  };
  const Operands x{operand(Gqa::kQuery, 0, heads),
                   concat({call.input(Gqa::kPastKey), operand(Gqa::kKey, heads, key_heads)}, 2),
                   concat({call.input(Gqa::kPastValue), operand(Gqa::kValue, heads + key_heads, key_heads)}, 2)};
  call.give(Gqa::Out::kPresentKey, x.keys);
  call.give(Gqa::Out::kPresentValue, x.values);
  const int64_t past = call.input(Gqa::kPastKey).dim(2);
  std::vector<Tensor> biases = {given_bias(call, Gqa::kBias, x), future_bias(x, past)};
  if (const int64_t window = call.int_or("local_window_size", -1); window > 0 && window < x.keys.dim(2)) {
    const Tensor too_old = plus(iota({x.queries.dim(2), 1}), Tensor::integer(past - window));
    biases.push_back(where(apply(Op::Less, too_old, iota({x.keys.dim(2)})), Tensor::real(0), Tensor::real(-INFINITY)));
  }
  call.give(attend(call, x, biases));
}

// A single position is that of each first token.
void rotary_embedding(const Call& call) {
  support_only(!call.flag("is_packed_batching"), "a packed batch");
  const Tensor& x = call.input(OrtRotaryEmbedding::kInput);
  const Tensor& given = call.input(OrtRotaryEmbedding::kPositions);
  const Tensor& cos = call.input(OrtRotaryEmbedding::kCos);
  const Tensor positions = given.rank() == 2 ? given : plus(iota({1, x.dim(-2)}), given);
  const int64_t heads = call.int_or("num_heads", 0);
  require(cos.dim(1) > 0, "the tables are empty");
  call.give(rotate(x, {.cos = rows_at(cos, positions),
                       .sin = rows_at(call.input(OrtRotaryEmbedding::kSin), positions),
                       .heads = heads > 0 ? heads : x.dim(-1) / (2 * cos.dim(1)),
                       .width = call.int_or("rotary_embedding_dim", 0),
                       .interleaved = call.flag("interleaved")}));
}

void bias_split_gelu(const Call& call) {
  const Tensor sum = plus(widen(call.input(0)), call.input(1));
  const int64_t half = sum.dim(2) / 2;
  const Tensor gated = apply(Op::Mul, slice(sum, 2, 0, half), apply(Op::Gelu, slice(sum, 2, half, half)));
  call.give(cast(gated, call.input(0).dtype()));
}

void gated_swish(const Call& call) {
  support_only(call.float_or("limit", 0) <= 0 && call.float_or("activation_beta", 0) == 0, "a limit or a shift");
  const Tensor first = widen(call.input(0));
  const int64_t last = first.rank() - 1;
  const int64_t half = first.dim(last) / 2;
  const Tensor gate = call.has(1) ? first : slice(first, last, 0, half);
  const Tensor value = call.has(1) ? widen(call.input(1)) : slice(first, last, half, half);
  const Tensor swish = apply({Op::Swish, call.float_or("activation_alpha", 1)}, gate);
  call.give(cast(apply(Op::Mul, swish, value), call.input(0).dtype()));
}

}  // namespace

Operators transformer_operators() {
  return {
      {"com.microsoft.Attention", projecting_attention, "a cache, a rotation, masks of 3 or 4 axes"},
      {"com.microsoft.BiasSplitGelu", bias_split_gelu},
      {"com.microsoft.GroupQueryAttention", group_query_attention,
       "no cache, or one that is padded, quantized or windowed; sinks, soft caps and norms"},
      {"com.microsoft.MultiHeadAttention", multi_head_attention,
       "packed operands, a cache of fixed length, masks of 3 axes, the scores"},
      {"com.microsoft.RotaryEmbedding", rotary_embedding, "a packed batch"},
      {"com.microsoft.SwiGLU", gated_swish, "a limit or a shift"},
  };
}

}  // namespace onnxvet::cuda
