#include "runtime/cuda/ops/attention.h"

#include <cmath>

#include "ir/ops/operands.h"
#include "runtime/cuda/kernels/matmul.h"
#include "runtime/cuda/kernels/movement.h"
#include "runtime/cuda/kernels/rows.h"
#include "runtime/cuda/ops/registry.h"

namespace onnxvet::cuda {
namespace {

using ir::Attention;
using ir::RotaryEmbedding;

// [batch, sequence, heads * size] to [batch, sequence, heads, size]
Tensor split_heads(const Tensor& x, int64_t heads) {
  require(x.rank() == 3 && heads > 0, "an input needs 4 axes, or 3 and a number of heads");
  return x.reshaped({x.dim(0), x.dim(1), heads, x.dim(2) / heads});
}

// Keys or values by head, behind those of the cache if there is one.
Tensor with_past(const Call& call, size_t fresh, size_t past) {
  const Tensor x = by_head(call.input(fresh), call.int_or("kv_num_heads", 0));
  return call.has(past) ? concat({call.input(past), x}, 2) : x;
}

// Scores are [batch, heads, queries, keys], in float at least.
Tensor scores_of(const Call& call, const Tensor& queries, const Tensor& keys) {
  const float scale = call.float_or("scale", 1 / std::sqrt(static_cast<float>(queries.dim(3))));
  return grouped_product(widen(queries), widen(keys), {.transpose_b = true, .alpha = scale, .tf32 = call.tf32()});
}

// cap * tanh(scores / cap)
Tensor soft_capped(const Call& call, const Tensor& scores) {
  const float cap = call.float_or("softcap", 0);
  return cap > 0 ? apply({Op::ScaledTanh, cap, 1 / cap}, scores) : scores;
}

// Each way of hiding keys is a bias for the scores, with minus infinity for a hidden key.
Tensor bias_from(const Tensor& allowed) { return where(allowed, Tensor::real(0), Tensor::real(-INFINITY)); }

// A mask that is too short hides the keys past its end.
Tensor mask_bias(const Tensor& mask, int64_t keys) {
  const Tensor bias = mask.dtype() == DType::Bool ? bias_from(mask) : mask;
  const Dims padded = joined(part(bias.dims(), 0, bias.rank() - 1), {std::max(bias.dim(-1), keys)});
  return embed(bias, padded, Dims(bias.rank(), 0), Tensor::real(-INFINITY, bias.dtype()));
}

// How far each key lies after each query. The queries are the last keys: those after the cache, or the last valid ones.
Tensor distances(const Call& call, const Tensor& scores) {
  const int64_t queries = scores.dim(2);
  Tensor first = Tensor::integer(0);
  if (call.has(Attention::kPastKey)) {
    first = Tensor::integer(call.input(Attention::kPastKey).dim(2));
  } else if (call.has(Attention::kKeyLengths)) {
    first = plus(call.input(Attention::kKeyLengths).reshaped({scores.dim(0), 1, 1, 1}), Tensor::integer(-queries));
  }
  return apply(Op::Sub, iota({scores.dim(3)}), plus(iota({queries, 1}), first));
}

// How many keys a query sees before and after itself. A negative number sets no limit.
struct Reach {
  int64_t before;
  int64_t after;
};

Reach reach_of(const Call& call) {
  return {call.int_or("left_window_size", -1), call.flag("is_causal") ? 0 : call.int_or("right_window_size", -1)};
}

// Each member of the batch sees as many keys as its length says.
Tensor length_bias(const Tensor& lengths, int64_t batch, int64_t keys) {
  return bias_from(apply(Op::Less, iota({keys}), lengths.reshaped({batch, 1, 1, 1})));
}

Tensor masked(const Call& call, Tensor scores) {
  const int64_t keys = scores.dim(3);
  if (call.has(Attention::kMask)) scores = plus(scores, mask_bias(call.input(Attention::kMask), keys));
  const auto hide_unless_ordered = [&](const Tensor& low, const Tensor& high) {
    scores = plus(scores, bias_from(apply(Op::LessOrEqual, low, high)));
  };
  const Reach reach = reach_of(call);
  if (reach.before >= 0) hide_unless_ordered(Tensor::integer(-reach.before), distances(call, scores));
  if (reach.after >= 0) hide_unless_ordered(distances(call, scores), Tensor::integer(reach.after));
  if (call.has(Attention::kKeyLengths)) {
    scores = plus(scores, length_bias(call.input(Attention::kKeyLengths), scores.dim(0), keys));
  }
  return scores;
}

// The softmax over the keys. A query that may see no key gives zeros, and causality alone leaves each query one.
Tensor weights_of(const Call& call, const Tensor& scores) {
  Tensor weights = softmax(scores, -1);
  if (!call.has(Attention::kMask) && !call.has(Attention::kKeyLengths) && reach_of(call).before < 0) return weights;
  const Tensor is_blind = apply(Op::Equal, reduce(Op::Max, scores, {3}), Tensor::real(-INFINITY, scores.dtype()));
  return where(is_blind, Tensor::real(0, weights.dtype()), weights);
}

// After which step the scores are an output. The numbers are those of `qk_matmul_output_mode`.
enum class Stage : uint8_t { Product = 0, SoftCap = 1, Mask = 2, Softmax = 3 };

void give_scores_if_asked(const Call& call, Stage stage, const Tensor& scores) {
  const bool is_asked = call.int_or("qk_matmul_output_mode", 0) == static_cast<int64_t>(stage);
  if (!is_asked || !call.wants(Attention::Out::kScores)) return;
  call.give(Attention::Out::kScores, cast(scores, call.input(Attention::kQuery).dtype()));
}

// softmax(mask(cap(scale * queries @ keys'))) @ values
void attention(const Call& call) {
  const Tensor queries = by_head(call.input(Attention::kQuery), call.int_or("q_num_heads", 0));
  const Tensor keys = with_past(call, Attention::kKey, Attention::kPastKey);
  const Tensor values = with_past(call, Attention::kValue, Attention::kPastValue);
  call.give(Attention::Out::kPresentKey, keys);
  call.give(Attention::Out::kPresentValue, values);

  Tensor scores = scores_of(call, queries, keys);
  give_scores_if_asked(call, Stage::Product, scores);
  scores = soft_capped(call, scores);
  give_scores_if_asked(call, Stage::SoftCap, scores);
  scores = masked(call, scores);
  give_scores_if_asked(call, Stage::Mask, scores);
  scores = weights_of(call, scores);
  give_scores_if_asked(call, Stage::Softmax, scores);

  const Tensor mixed = grouped_product(scores, cast(values, scores.dtype()), {.tf32 = call.tf32()});
  const Tensor y = cast(mixed, queries.dtype());
  const bool has_packed_heads = call.input(Attention::kQuery).rank() != 4;
  call.give(has_packed_heads ? join_heads(y) : y);
}

void rotary_embedding(const Call& call) {
  const Tensor positions = call.optional(RotaryEmbedding::kPositions);
  const auto rows = [&](size_t input) {
    return positions ? gather(call.input(input), positions, 0) : call.input(input);
  };
  call.give(rotate(call.input(RotaryEmbedding::kInput), {.cos = rows(RotaryEmbedding::kCos),
                                                         .sin = rows(RotaryEmbedding::kSin),
                                                         .heads = call.int_or("num_heads", 0),
                                                         .width = call.int_or("rotary_embedding_dim", 0),
                                                         .interleaved = call.flag("interleaved")}));
}

}  // namespace

Tensor by_head(const Tensor& x, int64_t heads) {
  return x.rank() == 4 ? x : transpose(split_heads(x, heads), {0, 2, 1, 3});
}

Tensor join_heads(const Tensor& x) {
  return transpose(x, {0, 2, 1, 3}).reshaped({x.dim(0), x.dim(2), x.dim(1) * x.dim(3)});
}

Tensor grouped_product(const Tensor& queries, const Tensor& shared, const Product& how) {
  const int64_t groups = shared.dim(1);
  require(groups > 0 && queries.dim(1) % groups == 0, "the key heads do not divide the query heads");
  const Dims grouped = {queries.dim(0), groups, queries.dim(1) / groups * queries.dim(2), queries.dim(3)};
  const Tensor result = matmul(queries.reshaped(grouped), shared, how);
  return result.reshaped(joined(part(queries.dims(), 0, 3), {result.dim(3)}));
}

Tensor causal_bias(int64_t queries, int64_t keys, int64_t past) {
  return bias_from(apply(Op::LessOrEqual, iota({keys}), plus(iota({queries, 1}), Tensor::integer(past))));
}

// Turns each pair (a, b) among the first `width` features of a head by its position's angle:
//
//   (a, b)  ->  (a, b) * cos + (-b, a) * sin
//
// A pair is two neighbours if `interleaved`, and else one feature from each half. So the features become two axes,
// [width / 2, 2] or [2, width / 2], and the rest is broadcasting.
Tensor rotate(const Tensor& given, const Rotation& how) {
  const Tensor x = widen(given.rank() == 4 ? given : split_heads(given, how.heads));
  const int64_t width = how.width > 0 ? how.width : x.dim(3);
  // The two members of a pair lie along `pair_axis`.
  const int64_t pair_axis = how.interleaved ? 4 : 3;
  const Dims pair_dims = pair_axis == 4 ? Dims{width / 2, 2} : Dims{2, width / 2};
  // The cosines or the sines of these positions, the same for every head and for both members of a pair.
  const auto factors = [&](const Tensor& rows) {
    const Tensor table = slice(rows, 2, 0, width / 2);
    const Dims leading = given.rank() == 4 ? Dims{table.dim(0), 1, table.dim(1)} : Dims{table.dim(0), table.dim(1), 1};
    return table.reshaped(joined(leading, pair_axis == 4 ? Dims{width / 2, 1} : Dims{1, width / 2}));
  };
  const Tensor pairs = slice(x, 3, 0, width).reshaped(joined(part(x.dims(), 0, 3), pair_dims));
  const Tensor partners = gather(pairs, Tensor::list({1, 0}), pair_axis);
  const Tensor signs = Tensor::list({-1, 1}).reshaped(along_axis(2, pair_axis, 5));
  const Tensor crossed = apply(Op::Mul, apply(Op::Mul, partners, factors(how.sin)), signs);
  const Tensor turned = plus(apply(Op::Mul, pairs, factors(how.cos)), crossed);
  Tensor y = turned.reshaped(joined(part(x.dims(), 0, 3), {width}));
  if (width < x.dim(3)) y = concat({y, slice(x, 3, width, x.dim(3) - width)}, 3);
  return cast(y, given.dtype()).reshaped(given.dims());
}

Operators attention_operators() { return {{"Attention", attention}, {"RotaryEmbedding", rotary_embedding}}; }

}  // namespace onnxvet::cuda
