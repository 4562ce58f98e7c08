#include "ir/tensor.h"
#include "runtime/cuda/probe/sequences.h"

namespace onnxvet::cuda::probes {
namespace {

using cudnn::handle;

cudnnRNNMode_t mode_of(const Call& call) {
  if (call.op() == "RNN") return CUDNN_RNN_TANH;
  return call.op() == "LSTM" ? CUDNN_LSTM : CUDNN_GRU;
}

// [steps, batch, width], with every sequence at full length.
cudnn::Owned<cudnnRNNDataDescriptor_t> describe_sequences(DType dtype, const Dims& dims) {
  const std::vector<int> sizes = narrowed(dims);
  const std::vector<int> lengths(sizes[1], sizes[0]);
  double padding = 0;
  auto descriptor = CUDNN_DESCRIPTOR(RNNData);
  CUDNN_CHECKED(cudnnSetRNNDataDescriptor, descriptor.get(), cudnn::data_type(dtype),
                CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_UNPACKED, sizes[0], sizes[1], sizes[2], lengths.data(), &padding);
  return descriptor;
}

}  // namespace

void recurrence(const Call& call) {
  provider_requires(!call.flag("layout"), "refuses a recurrent network with the batch first");
  const Tensor& given = call.input(0);
  const DType dtype = given.dtype();
  const int64_t steps = given.dim(0);
  const int64_t batch = given.dim(1);
  const int64_t directions = call.string_or("direction", "") == "bidirectional" ? 2 : 1;
  const int64_t size = call.input(2).dim(-1);
  const Operand state(dtype, {directions, batch, size});
  const auto inputs = describe_sequences(dtype, {steps, batch, given.dim(2)});
  const auto outputs = describe_sequences(dtype, {steps, batch, directions * size});

  const auto network = CUDNN_DESCRIPTOR(RNN);
  const cudnnDataType_t type = cudnn::data_type(dtype);
  const auto width = static_cast<int>(size);
  CUDNN_CHECKED(cudnnSetRNNDescriptor_v8, network.get(), CUDNN_RNN_ALGO_STANDARD, mode_of(call), CUDNN_RNN_DOUBLE_BIAS,
                directions == 2 ? CUDNN_BIDIRECTIONAL : CUDNN_UNIDIRECTIONAL, CUDNN_LINEAR_INPUT, type, type,
                CUDNN_DEFAULT_MATH, static_cast<int>(given.dim(2)), width, width, 1, nullptr,
                CUDNN_RNN_PADDED_IO_ENABLED);
  size_t weight_bytes = 0;
  size_t workspace_bytes = 0;
  size_t reserve_bytes = 0;
  CUDNN_CHECKED(cudnnGetRNNWeightSpaceSize, handle(), network.get(), &weight_bytes);
  CUDNN_CHECKED(cudnnGetRNNTempSpaceSizes, handle(), network.get(), CUDNN_FWD_MODE_INFERENCE, inputs.get(),
                &workspace_bytes, &reserve_bytes);

  const Scratch x(given.bytes());
  const Scratch y(state.size() * steps);
  const Scratch weights(weight_bytes);
  const Scratch workspace(workspace_bytes);
  const Tensor lengths = Tensor::constant(ir::Tensor::filled(DType::Int32, {batch}, static_cast<double>(steps)));
  CUDNN_CHECKED(cudnnRNNForward, handle(), network.get(), CUDNN_FWD_MODE_INFERENCE, lengths.data<int32_t>(),
                inputs.get(), x.data(), outputs.get(), y.data(), state.descriptor(), nullptr, state.data(),
                state.descriptor(), nullptr, nullptr, weights.size(), weights.data(), workspace.size(),
                workspace.data(), 0, nullptr);
}

}  // namespace onnxvet::cuda::probes
