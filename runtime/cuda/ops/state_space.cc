// Layers that carry a state from token to token, in place of a growing cache.
#include <cmath>

#include "ir/ops/operands.h"
#include "runtime/cuda/kernels/matmul.h"
#include "runtime/cuda/kernels/movement.h"
#include "runtime/cuda/ops/registry.h"

namespace onnxvet::cuda {
namespace {

using ir::CausalConvWithState;
using ir::LinearAttention;

Tensor zeros(const Dims& dims, DType dtype) { return expand(Tensor::real(0, dtype), dims); }

// A depthwise convolution of [batch, channels, time], over the state and the input together.
void causal_convolution(const Call& call) {
  const Tensor& x = call.input(CausalConvWithState::kInput);
  const Tensor& weight = call.input(CausalConvWithState::kWeight);
  require(x.rank() == 3 && weight.rank() == 3 && weight.dim(0) == x.dim(1) && weight.dim(1) == 1 && weight.dim(2) > 0,
          "the input must be [batch, channels, time], and the weight [channels, 1, kernel]");
  const int64_t dilation = call.int_or("dilation", 1);
  require(dilation > 0, "the dilation must be positive");
  const Dims state_dims = {x.dim(0), x.dim(1), product({weight.dim(2) - 1, dilation})};
  const Tensor past =
      call.has(CausalConvWithState::kState) ? call.input(CausalConvWithState::kState) : zeros(state_dims, x.dtype());
  require(past.dims() == state_dims, "the state does not fit the kernel");
  const Tensor history = concat({past, x}, 2);
  call.give(CausalConvWithState::Out::kState, slice(history, 2, x.dim(2), past.dim(2)));

  Tensor y;
  for (int64_t tap = 0; tap < weight.dim(2); ++tap) {
    const Tensor factor = slice(weight, 2, tap, 1).reshaped({x.dim(1), 1});
    y = plus(apply(Op::Mul, widen(slice(history, 2, tap * dilation, x.dim(2))), factor), y);
  }
  if (call.has(CausalConvWithState::kBias)) y = plus(y, call.input(CausalConvWithState::kBias).reshaped({x.dim(1), 1}));
  const std::string activation = call.string_or("activation", "none");
  require(activation == "none" || activation == "silu" || activation == "swish", "the activation is unknown");
  call.give(cast(activation == "none" ? y : apply({Op::Swish, 1}, y), x.dtype()));
}

// [batch, time, heads * size] to [batch, time, wanted, size] in float. Neighbours share a head.
Tensor spread_heads(const Tensor& x, int64_t heads, int64_t wanted) {
  require(x.rank() == 3 && heads > 0 && wanted % heads == 0 && x.dim(2) % heads == 0,
          "the numbers of heads do not fit the inputs");
  const int64_t size = x.dim(2) / heads;
  const Tensor lifted = cast(x, DType::Float32).reshaped({x.dim(0), x.dim(1), heads, 1, size});
  return expand(lifted, {x.dim(0), x.dim(1), heads, wanted / heads, size}).reshaped({x.dim(0), x.dim(1), wanted, size});
}

// One token of [batch, time, heads, size], as the rows [batch, heads, 1, size].
Tensor rows_at(const Tensor& x, int64_t time) {
  return slice(x, 1, time, 1).reshaped({x.dim(0), x.dim(2), 1, x.dim(3)});
}

Tensor columns_at(const Tensor& x, int64_t time) { return transpose_matrices(rows_at(x, time)); }

// The operands of LinearAttention's recurrence, each with the state's heads. The last two may be absent.
struct Tokens {
  Tensor keys, values, decays, rates;

  // The state is [batch, heads, key size, value size]:
  //
  //   kept = exp(decay) * state,  state = kept + key' @ (rate * (value - key @ kept))
  Tensor advance(const Tensor& state, int64_t time) const {
    const Tensor kept = decays ? apply(Op::Mul, state, apply(Op::Exp, columns_at(decays, time))) : state;
    Tensor update = rows_at(values, time);
    if (rates) {
      const Tensor recalled = matmul(rows_at(keys, time), kept, {});
      update = apply(Op::Mul, apply(Op::Sub, update, recalled), rows_at(rates, time));
    }
    return plus(kept, apply(Op::Mul, columns_at(keys, time), update));
  }
};

Tokens read_tokens(const Call& call, int64_t heads) {
  const std::string rule = call.string_or("update_rule", "gated_delta");
  const bool decays = rule == "gated" || rule == "gated_delta";
  const bool corrects = rule == "delta" || rule == "gated_delta";
  require(decays || corrects || rule == "linear", "the update rule is unknown");
  Tokens tokens{.keys = spread_heads(call.input(LinearAttention::kKey), call.int_or("kv_num_heads", 0), heads),
                .values = spread_heads(call.input(LinearAttention::kValue), heads, heads)};
  if (decays) tokens.decays = spread_heads(call.input(LinearAttention::kDecay), heads, heads);
  if (corrects) {
    const Tensor& rates = call.input(LinearAttention::kRate);
    tokens.rates = spread_heads(rates, rates.dim(-1), heads);
  }
  return tokens;
}

// One step for each token, along axis 1. Without any it is empty, and as `step_dims` for the rest.
Tensor over_time(std::vector<Tensor> steps, Dims step_dims) {
  if (!steps.empty()) return stack(std::move(steps), 1);
  step_dims.insert(step_dims.begin() + 1, 0);
  return {DType::Float32, step_dims};
}

void linear_attention(const Call& call) {
  const Tensor& given = call.input(LinearAttention::kQuery);
  const int64_t query_heads = call.int_or("q_num_heads", 0);
  const int64_t value_heads = call.int_or("v_num_heads", 0);
  const int64_t heads = value_heads != 0 ? value_heads : call.int_or("kv_num_heads", 0);
  const Tokens tokens = read_tokens(call, heads);
  const Tensor queries = spread_heads(given, query_heads, std::max(query_heads, heads));
  require(queries.dim(2) % heads == 0, "the state's heads do not divide the query heads");
  const int64_t batch = queries.dim(0);
  const int64_t group = queries.dim(2) / heads;
  const int64_t key_size = queries.dim(3);
  const int64_t value_size = tokens.values.dim(3);
  const float stated = call.float_or("scale", 0);
  const float scale = stated != 0 ? stated : 1 / std::sqrt(static_cast<float>(key_size));

  const Tensor past = call.optional(LinearAttention::kState);
  const Dims state_dims = {batch, heads, key_size, value_size};
  require(!past || past.dims() == state_dims, "the state does not fit the heads");
  Tensor state = past ? cast(past, DType::Float32) : zeros(state_dims, DType::Float32);
  std::vector<Tensor> outputs;
  std::vector<Tensor> states;
  for (int64_t time = 0; time < queries.dim(1); ++time) {
    state = tokens.advance(state, time);
    state.settle();
    outputs.push_back(
        matmul(rows_at(queries, time).reshaped({batch, heads, group, key_size}), state, {.alpha = scale}));
    if (call.wants(LinearAttention::Out::kAllStates)) states.push_back(state);
  }

  const Tensor y = over_time(std::move(outputs), {batch, heads, group, value_size});
  call.give(cast(y.reshaped({batch, queries.dim(1), heads * group * value_size}), given.dtype()));
  const DType state_type = past ? past.dtype() : given.dtype();
  call.give(LinearAttention::Out::kState, cast(state, state_type));
  call.give(LinearAttention::Out::kAllStates, cast(over_time(std::move(states), state_dims), state_type));
}

}  // namespace

Operators state_space_operators() {
  return {{"CausalConvWithState", causal_convolution}, {"LinearAttention", linear_attention}};
}

}  // namespace onnxvet::cuda
