#include "runtime/cuda/libraries/convolution.h"

#include "ir/ops/window.h"
#include "runtime/cuda/ops/attributes.h"
#include "runtime/cuda/probe/sequences.h"
#include "support/text.h"

namespace onnxvet::cuda::probes {
namespace {

using cudnn::handle;

// One spatial axis gets a second, of size 1.
Dims lifted(const Dims& dims) { return padded_to(dims, 4, 1); }

Dims bias_dims(int64_t channels, const Dims& y) { return along_axis(channels, 1, std::ssize(lifted(y))); }

// The provider counts its inputs, and does not look whether they are there.
void require_no_omitted_input(const Call& call) {
  for (size_t i = 0; i < call.input_count(); ++i) {
    provider_requires(call.has(i), "crashes on an optional input that is written as \"\"");
  }
}

void add_tensor(DType dtype, const Operand& addend, const Operand& sum) {
  try {
    CUDNN_CHECKED(cudnnAddTensor, handle(), one(dtype), addend.descriptor(), addend.data(), one(dtype),
                  sum.descriptor(), sum.data());
  } catch (cudnn::Refusal& refusal) {
    refusal.failure.shapes = text("adding {} to {}", list_text(addend.dims()), list_text(sum.dims()));
    throw;
  }
}

// Where SAME padding comes out negative, the provider takes it as one more before it shares it out.
Convolution provider_convolution(const Call& call, const Dims& x, const Dims& weights) {
  Convolution how = read_convolution(call, x, weights);
  Window& w = how.window;
  for (size_t axis = 0; axis < w.input.size(); ++axis) {
    const int64_t total = w.pads_begin[axis] + w.pads_end[axis] + 1;
    if (total > 0) continue;
    w.pads_begin[axis] = (ir::read_auto_pad(call.node()) == ir::AutoPad::SameUpper ? total : total + 1) / 2;
    w.pads_end[axis] = total - w.pads_begin[axis];
  }
  return how;
}

void by_graph_api(const Call& call, const Dims& x, const Dims& w, const Convolution& how, const Tensor& bias) {
  require_no_omitted_input(call);
  const DType dtype = call.input(0).dtype();
  const Dims y = convolved_dims(x, w, how);
  if (product(y) == 0) return;
  cudnn::check_convolution(dtype, x, w, how);
  if (bias) add_tensor(dtype, {dtype, bias_dims(bias.count(), y)}, {dtype, lifted(y)});
}

// The older calls take one pad for each axis. The provider grows the head by whole strides until it covers the tail,
// makes the tail equal, and slices the result afterwards.
Window over_padded(Window w) {
  for (size_t axis = 0; axis < w.input.size(); ++axis) {
    int64_t& pad = w.pads_begin[axis];
    if (pad == w.pads_end[axis]) continue;
    const int64_t stride = w.strides[axis];
    if (pad < w.pads_end[axis]) pad += (w.pads_end[axis] - pad + stride - 1) / stride * stride;
    w.pads_end[axis] = pad;
    w.output[axis] = ((w.input[axis] + (2 * pad) - ((w.kernel[axis] - 1) * w.dilations[axis]) - 1) / stride) + 1;
  }
  return w;
}

cudnn::Owned<cudnnConvolutionDescriptor_t> describe_window(const Convolution& how) {
  const Window& w = how.window;
  auto descriptor = CUDNN_DESCRIPTOR(Convolution);
  const std::vector<int> pads = narrowed(padded_to(w.pads_begin, 2, 0));
  CUDNN_CHECKED(cudnnSetConvolutionNdDescriptor, descriptor.get(), static_cast<int>(pads.size()), pads.data(),
                narrowed(padded_to(w.strides, 2, 1)).data(), narrowed(padded_to(w.dilations, 2, 1)).data(),
                CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT);
  CUDNN_CHECKED(cudnnSetConvolutionGroupCount, descriptor.get(), static_cast<int>(how.groups));
  CUDNN_CHECKED(cudnnSetConvolutionMathType, descriptor.get(), how.tf32 ? CUDNN_DEFAULT_MATH : CUDNN_FMA_MATH);
  return descriptor;
}

cudnn::Owned<cudnnFilterDescriptor_t> describe_filter(const Dims& w) {
  auto descriptor = CUDNN_DESCRIPTOR(Filter);
  const std::vector<int> dims = narrowed(lifted(w));
  CUDNN_CHECKED(cudnnSetFilterNdDescriptor, descriptor.get(), CUDNN_DATA_FLOAT, CUDNN_TENSOR_NCHW,
                static_cast<int>(dims.size()), dims.data());
  return descriptor;
}

class FusedConvolution {
 public:
  FusedConvolution(const Call& call, const Convolution& how, const Dims& y)
      : filter_(describe_filter(call.input(1).dims())),
        x_(kType, lifted(call.input(0).dims())),
        y_(kType, lifted(y)),
        bias_(kType, bias_dims(call.has(2) ? call.input(2).count() : y[1], y)),
        w_(call.input(1).bytes()),
        window_(describe_window(how)) {
    CUDNN_CHECKED(cudnnSetActivationDescriptor, relu_.get(), CUDNN_ACTIVATION_RELU, CUDNN_NOT_PROPAGATE_NAN, 0.0);
  }

  // One fused call, and its parts if that fails.
  void run(const Operand* z) const {
    const cudnnConvolutionFwdAlgoPerf_t best = choose_algorithm();
    const Scratch workspace(best.memory);
    const Operand& addend = z ? *z : y_;
    const cudnnStatus_t fused = CUDNN_FUNCTION(cudnnConvolutionBiasActivationForward)(
        handle(), one(kType), x_.descriptor(), x_.data(), filter_.get(), w_.data(), window_.get(), best.algo,
        workspace.data(), workspace.size(), z ? one(kType) : zero(kType), addend.descriptor(), addend.data(),
        bias_.descriptor(), bias_.data(), relu_.get(), y_.descriptor(), y_.data());
    if (fused == CUDNN_STATUS_SUCCESS) return;
    CUDNN_CHECKED(cudnnConvolutionForward, handle(), one(kType), x_.descriptor(), x_.data(), filter_.get(), w_.data(),
                  window_.get(), best.algo, workspace.data(), workspace.size(), zero(kType), y_.descriptor(),
                  y_.data());
    add_tensor(kType, bias_, y_);
    if (z) add_tensor(kType, *z, y_);
    CUDNN_CHECKED(cudnnActivationForward, handle(), relu_.get(), one(kType), y_.descriptor(), y_.data(), zero(kType),
                  y_.descriptor(), y_.data());
  }

  static constexpr DType kType = DType::Float32;

 private:
  // By the heuristic. The provider's default is to time them all, which takes seconds and refuses nothing more.
  cudnnConvolutionFwdAlgoPerf_t choose_algorithm() const {
    cudnnConvolutionFwdAlgoPerf_t best{};
    int count = 0;
    const cudnnStatus_t status = CUDNN_FUNCTION(cudnnGetConvolutionForwardAlgorithm_v7)(
        handle(), x_.descriptor(), filter_.get(), window_.get(), y_.descriptor(), 1, &count, &best);
    if (status != CUDNN_STATUS_SUCCESS) return {};  // the convolution itself then fails, as in the provider
    CUDNN_CHECKED(cudnnSetConvolutionMathType, window_.get(), best.mathType);
    return best;
  }

  cudnn::Owned<cudnnFilterDescriptor_t> filter_;
  Operand x_, y_, bias_;
  Scratch w_;
  cudnn::Owned<cudnnConvolutionDescriptor_t> window_;
  cudnn::Owned<cudnnActivationDescriptor_t> relu_ = CUDNN_DESCRIPTOR(Activation);
};

}  // namespace

void conv(const Call& call) {
  const Tensor& x = call.input(0);
  const Dims& w = call.input(1).dims();
  by_graph_api(call, x.dims(), w, provider_convolution(call, x.dims(), w), call.optional(2));
}

void channels_last_conv(const Call& call) {
  const Dims x = with_channels_first(call.input(0).dims());
  const Dims w = with_channels_first(call.input(1).dims());
  Convolution how = provider_convolution(call, x, w);
  how.channels_last = true;
  by_graph_api(call, x, w, how, call.optional(2));
}

void conv_transpose(const Call& call) {
  by_graph_api(call, call.input(0).dims(), call.input(1).dims(), read_transposed_convolution(call),
               transposed_bias(call));
}

void fused_conv(const Call& call) {
  provider_requires(call.string_or("activation", "") == "Relu", "refuses a FusedConv whose activation is not Relu");
  require_no_omitted_input(call);
  std::optional<Operand> z;
  if (call.has(3)) z.emplace(FusedConvolution::kType, call.input(3).dims());
  Convolution how = provider_convolution(call, call.input(0).dims(), call.input(1).dims());
  if (product(convolved_dims(call.input(0).dims(), call.input(1).dims(), how)) == 0) return;
  how.window = over_padded(how.window);
  FusedConvolution(call, how, convolved_dims(call.input(0).dims(), call.input(1).dims(), how)).run(z ? &*z : nullptr);
}

}  // namespace onnxvet::cuda::probes
