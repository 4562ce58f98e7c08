#include <cmath>

#include "runtime/cuda/kernels/matmul.h"
#include "runtime/cuda/kernels/movement.h"
#include "runtime/cuda/kernels/rows.h"
#include "runtime/cuda/ops/registry.h"

namespace onnxvet::cuda {
namespace {

// [batch, sequence, heads * size] to [batch, sequence, heads, size]
Tensor split_heads(const Tensor& x, int64_t heads) {
  require(x.rank() == 3 && heads > 0, "an input needs 4 axes, or 3 and a number of heads");
  return x.reshaped({x.dim(0), x.dim(1), heads, x.dim(2) / heads});
}

// To [batch, heads, sequence, size].
Tensor by_head(const Tensor& x, int64_t heads) {
  return x.rank() == 4 ? x : transpose(split_heads(x, heads), {0, 2, 1, 3});
}

Tensor after_past(const Tensor& past, const Tensor& x) { return past ? concat({past, x}, 2) : x; }

// Query heads that share a key head are multiplied as the rows of one matrix.
Tensor grouped_product(const Tensor& queries, const Tensor& shared, const Product& how) {
  const int64_t groups = shared.dim(1);
  require(groups > 0 && queries.dim(1) % groups == 0, "the key heads do not divide the query heads");
  const Dims grouped = {queries.dim(0), groups, queries.dim(1) / groups * queries.dim(2), queries.dim(3)};
  const Tensor result = matmul(queries.reshaped(grouped), shared, how);
  return result.reshaped(joined(part(queries.dims(), 0, 3), {result.dim(3)}));
}

Tensor bias_from(const Tensor& allowed) { return where(allowed, Tensor::real(0), Tensor::real(-INFINITY)); }

Tensor masked(const Call& call, Tensor scores) {
  const int64_t keys = scores.dim(3);
  if (call.has(3)) {
    const Tensor& mask = call.input(3);
    const Tensor bias = mask.dtype() == DType::Bool ? bias_from(mask) : mask;
    const Dims padded = joined(part(bias.dims(), 0, bias.rank() - 1), {std::max(bias.dim(-1), keys)});
    scores = plus(scores, embed(bias, padded, Dims(bias.rank(), 0), Tensor::real(-INFINITY, bias.dtype())));
  }
  if (call.flag("is_causal")) {
    const Tensor past = Tensor::integer(call.has(4) ? call.input(4).dim(2) : 0);
    const Tensor seen = apply(Op::LessOrEqual, iota({keys}), plus(iota({scores.dim(2), 1}), past));
    scores = plus(scores, bias_from(seen));
  }
  if (call.has(6)) {
    const Tensor lengths = call.input(6).reshaped({scores.dim(0), 1, 1, 1});
    scores = plus(scores, bias_from(apply(Op::Less, iota({keys}), lengths)));
  }
  return scores;
}

// A query that may see no key gives zeros.
Tensor weights_of(const Call& call, const Tensor& scores) {
  Tensor weights = softmax(scores, -1);
  if (!call.has(3) && !call.has(6)) return weights;
  const Tensor is_blind = apply(Op::Equal, reduce(Op::Max, scores, {3}), Tensor::real(-INFINITY, scores.dtype()));
  return where(is_blind, Tensor::real(0, weights.dtype()), weights);
}

void attention(const Call& call) {
  const DType dtype = call.input(0).dtype();
  const int64_t key_heads = call.int_or("kv_num_heads", 0);
  const Tensor q = by_head(call.input(0), call.int_or("q_num_heads", 0));
  const Tensor k = after_past(call.optional(4), by_head(call.input(1), key_heads));
  const Tensor v = after_past(call.optional(5), by_head(call.input(2), key_heads));
  call.give(1, k);
  call.give(2, v);
  const auto offer = [&](int64_t mode, const Tensor& stage) {
    if (call.wants(3) && call.int_or("qk_matmul_output_mode", 0) == mode) call.give(3, cast(stage, dtype));
    return stage;
  };
  const float scale = call.float_or("scale", 1 / std::sqrt(static_cast<float>(q.dim(3))));
  Tensor scores =
      offer(0, grouped_product(widen(q), widen(k), {.transpose_b = true, .alpha = scale, .tf32 = call.tf32()}));
  if (const float cap = call.float_or("softcap", 0); cap > 0) scores = apply({Op::ScaledTanh, cap, 1 / cap}, scores);
  const Tensor weights = offer(3, weights_of(call, offer(2, masked(call, offer(1, scores)))));
  const Tensor y = cast(grouped_product(weights, cast(v, weights.dtype()), {.tf32 = call.tf32()}), dtype);
  if (call.input(0).rank() == 4) return call.give(y);
  call.give(transpose(y, {0, 2, 1, 3}).reshaped({y.dim(0), y.dim(2), y.dim(1) * y.dim(3)}));
}

void rotary_embedding(const Call& call) {
  const Tensor& given = call.input(0);
  const Tensor x = widen(given.rank() == 4 ? given : split_heads(given, call.int_or("num_heads", 0)));
  const int64_t stated = call.int_or("rotary_embedding_dim", 0);
  const int64_t width = stated > 0 ? stated : x.dim(3);
  // The two members of a pair lie along `pair_axis`.
  const int64_t pair_axis = call.flag("interleaved") ? 4 : 3;
  const Dims pair_dims = pair_axis == 4 ? Dims{width / 2, 2} : Dims{2, width / 2};
  const auto angles = [&](const Tensor& cache) {
    const Tensor table = slice(call.has(3) ? gather(cache, call.input(3), 0) : cache, 2, 0, width / 2);
    const Dims leading = given.rank() == 4 ? Dims{table.dim(0), 1, table.dim(1)} : Dims{table.dim(0), table.dim(1), 1};
    return table.reshaped(joined(leading, pair_axis == 4 ? Dims{width / 2, 1} : Dims{1, width / 2}));
  };
  const Tensor pairs = slice(x, 3, 0, width).reshaped(joined(part(x.dims(), 0, 3), pair_dims));
  const Tensor partners = gather(pairs, Tensor::list({1, 0}), pair_axis);
  const Tensor signs = Tensor::list({-1, 1}).reshaped(along_axis(2, pair_axis, 5));
  const Tensor crossed = apply(Op::Mul, apply(Op::Mul, partners, angles(call.input(2))), signs);
  const Tensor turned = plus(apply(Op::Mul, pairs, angles(call.input(1))), crossed);
  Tensor y = turned.reshaped(joined(part(x.dims(), 0, 3), {width}));
  if (width < x.dim(3)) y = concat({y, slice(x, 3, width, x.dim(3) - width)}, 3);
  call.give(cast(y, given.dtype()).reshaped(given.dims()));
}

}  // namespace

Operators attention_operators() { return {{"Attention", attention}, {"RotaryEmbedding", rotary_embedding}}; }

}  // namespace onnxvet::cuda
