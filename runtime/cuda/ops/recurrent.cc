#include "runtime/cuda/kernels/matmul.h"
#include "runtime/cuda/kernels/movement.h"
#include "runtime/cuda/kernels/recurrence.h"
#include "runtime/cuda/ops/activation.h"
#include "runtime/cuda/ops/registry.h"

namespace onnxvet::cuda {
namespace {

CellOptions options_of(const Call& call, Cell cell, int64_t directions) {
  CellOptions options{.cell = cell,
                      .reverse = call.string_or("direction", "") == "reverse",
                      .linear_before_reset = call.flag("linear_before_reset"),
                      .input_forget = call.flag("input_forget"),
                      .clip = call.float_or("clip", 0)};
  const size_t each = cell == Cell::Rnn ? 1 : static_cast<size_t>(cell) - 1;
  const std::vector<std::string> names = call.strings("activations");
  require(names.empty() || names.size() >= each * directions, "there are too few activations");
  const std::vector<float> all_alphas = call.floats("activation_alpha");
  const std::vector<float> all_betas = call.floats("activation_beta");
  std::span<const float> alphas = all_alphas;
  std::span<const float> betas = all_betas;
  for (size_t i = 0; i < each * directions; ++i) {
    const std::string_view usual = cell != Cell::Rnn && i % each == 0 ? "sigmoid" : "tanh";
    options.activations[i / each][i % each] = take_activation(names.empty() ? usual : names[i], alphas, betas);
  }
  return options;
}

void run_network(const Call& call, Cell cell) {
  const DType dtype = call.input(0).dtype();
  support_only(dtype != DType::Float64, "type double");
  const auto time_first = [&](const Tensor& x) { return call.flag("layout") ? transpose(x, {1, 0, 2}) : x; };
  const auto real = [&](size_t index) { return cast(call.input(index), DType::Float32); };
  const Tensor x = time_first(real(0));
  const int64_t directions = call.string_or("direction", "") == "bidirectional" ? 2 : 1;
  const int64_t size = call.input(2).dim(-1);
  const int64_t width = static_cast<int64_t>(cell) * size;
  const Dims state_dims = {directions, x.dim(1), size};
  const auto initial = [&](size_t index) {
    return call.has(index) ? time_first(real(index)).reshaped(state_dims) : expand(Tensor::real(0), state_dims);
  };
  const Tensor products =
      matmul(x.reshaped({x.dim(0) * x.dim(1), x.dim(2)}), real(1).reshaped({directions, width, x.dim(2)}),
             {.transpose_b = true, .tf32 = call.tf32()});
  const Tensor biases = call.has(3) ? real(3).reshaped({directions, 2, width}) : Tensor();
  const Recurrence network{.options = options_of(call, cell, directions),
                           .projected = biases ? plus(products, slice(biases, 1, 0, 1)) : products,
                           .weights = real(2).reshaped({directions, width, size}),
                           .bias = biases ? slice(biases, 1, 1, 1) : Tensor(),
                           .peepholes = call.has(7) ? real(7).reshaped({directions, 3 * size}) : Tensor(),
                           .lengths = call.has(4) ? call.input(4).reshaped({x.dim(1)}) : Tensor(),
                           .hidden = initial(5),
                           .memory = cell == Cell::Lstm ? initial(6) : Tensor()};
  const RecurrenceResult result = recur(network, x.dim(0));
  call.give(cast(call.flag("layout") ? transpose(result.outputs, {2, 0, 1, 3}) : result.outputs, dtype));
  call.give(1, cast(time_first(result.hidden), dtype));
  if (result.memory) call.give(2, cast(time_first(result.memory), dtype));
}

}  // namespace

Operators recurrent_operators() {
  return {
      {"GRU", [](const Call& call) { run_network(call, Cell::Gru); }, "double"},
      {"LSTM", [](const Call& call) { run_network(call, Cell::Lstm); }, "double"},
      {"RNN", [](const Call& call) { run_network(call, Cell::Rnn); }, "double"},
  };
}

}  // namespace onnxvet::cuda
