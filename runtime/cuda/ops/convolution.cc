#include "runtime/cuda/libraries/convolution.h"

#include "runtime/cuda/ops/activation.h"
#include "runtime/cuda/ops/attributes.h"
#include "runtime/cuda/ops/registry.h"

namespace onnxvet::cuda {
namespace {

Tensor convolve(const Call& call, Convolution how) {
  const Tensor& x = call.input(0);
  const Tensor& w = call.input(1);
  require(ir::is_float(x.dtype()) && w.dtype() == x.dtype(), "the input and weights must have one floating-point type");
  how.window = without_negative_pads(std::move(how.window));
  const bool is_depthwise = !how.transposed && how.groups > 1 && w.dim(1) == 1;
  const bool is_empty = x.count() == 0 || w.count() == 0 || product(how.window.output) == 0;
  std::optional<Tensor> y;
  if (!is_depthwise && !is_empty) y = cudnn::convolve(x, w, how);
  if (!y) y = convolve_directly(x, w, how);
  return call.has(2) ? apply(Op::Add, *y, call.input(2).reshaped(along_axis(call.input(2).count(), 1, y->rank()))) : *y;
}

Tensor forward(const Call& call) { return convolve(call, read_convolution(call, call.input(0), call.input(1))); }

void fused_conv(const Call& call) {
  const std::vector<float> parameters = call.floats("activation_params");
  const std::span<const float> all = parameters;
  const Activation activation =
      named_activation(call.string_or("activation", ""), all, all.subspan(all.empty() ? 0 : 1));
  call.give(apply(activation, plus(forward(call), call.optional(3))));
}

}  // namespace

Operators convolution_operators() {
  constexpr std::string_view kGaps = "over 4 spatial axes; SAME pads that come out negative";
  return {
      {"Conv", [](const Call& call) { call.give(forward(call)); }, kGaps},
      {"ConvTranspose", [](const Call& call) { call.give(convolve(call, read_transposed_convolution(call))); },
       "over 4 spatial axes"},
      {"com.microsoft.FusedConv", fused_conv, kGaps},
  };
}

}  // namespace onnxvet::cuda
