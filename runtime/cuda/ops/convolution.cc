#include "runtime/cuda/libraries/convolution.h"

#include "runtime/cuda/kernels/movement.h"
#include "runtime/cuda/ops/activation.h"
#include "runtime/cuda/ops/attributes.h"
#include "runtime/cuda/ops/registry.h"

namespace onnxvet::cuda {
namespace {

Tensor convolve(const Tensor& x, const Tensor& w, const Tensor& bias, Convolution how) {
  require(ir::is_float(x.dtype()) && w.dtype() == x.dtype(), "the input and weights must have one floating-point type");
  how.window = without_negative_pads(std::move(how.window));
  const bool is_depthwise = !how.transposed && how.groups > 1 && w.dim(1) == 1;
  const bool is_empty = x.count() == 0 || w.count() == 0 || product(how.window.output) == 0;
  std::optional<Tensor> y;
  if (!is_depthwise && !is_empty) y = cudnn::convolve(x, w, how);
  if (!y) y = convolve_directly(x, w, how);
  return bias ? apply(Op::Add, *y, bias.reshaped(along_axis(bias.count(), 1, y->rank()))) : *y;
}

Tensor forward(const Call& call, const Tensor& x, const Tensor& w) {
  return convolve(x, w, call.optional(2), read_convolution(call, x.dims(), w.dims()));
}

void conv(const Call& call) { call.give(forward(call, call.input(0), call.input(1))); }

void conv_transpose(const Call& call) {
  call.give(convolve(call.input(0), call.input(1), transposed_bias(call), read_transposed_convolution(call)));
}

void channels_last_conv(const Call& call) {
  const auto channels_first = [](const Tensor& x) { return transpose(x, with_channels_first(counting(0, x.rank()))); };
  const Tensor y = forward(call, channels_first(call.input(0)), channels_first(call.input(1)));
  call.give(transpose(y, joined(joined({0}, counting(2, y.rank())), {1})));
}

void fused_conv(const Call& call) {
  const std::vector<float> parameters = call.floats("activation_params");
  const std::span<const float> all = parameters;
  const Activation activation =
      named_activation(call.string_or("activation", ""), all, all.subspan(all.empty() ? 0 : 1));
  call.give(apply(activation, plus(forward(call, call.input(0), call.input(1)), call.optional(3))));
}

}  // namespace

Operators convolution_operators() {
  constexpr std::string_view kGaps = "over 4 spatial axes; SAME pads that come out negative";
  return {
      {"Conv", conv, kGaps},
      {"ConvTranspose", conv_transpose, "over 4 spatial axes"},
      {"com.microsoft.ConvTransposeWithDynamicPads", conv_transpose, "over 4 spatial axes"},
      {"com.microsoft.FusedConv", fused_conv, kGaps},
      {"com.microsoft.NhwcConv", channels_last_conv, kGaps},
  };
}

}  // namespace onnxvet::cuda
