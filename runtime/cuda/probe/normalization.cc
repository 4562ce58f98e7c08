#include "runtime/cuda/probe/sequences.h"

namespace onnxvet::cuda::probes {
namespace {

using cudnn::handle;

Dims normalized_dims(const Tensor& x) {
  provider_requires(x.rank() < 6, "refuses to normalize an input of more than 5 axes");
  return padded_to(x.dims(), 4, 1);
}

// Scale, bias, mean and variance share a shape, and are float for a half input.
Operand statistics_of(DType dtype, const Dims& x, cudnnBatchNormMode_t mode) {
  const Dims dims = mode == CUDNN_BATCHNORM_SPATIAL ? along_axis(x[1], 1, std::ssize(x)) : joined({1}, part(x, 1));
  return {dtype == DType::Float64 ? dtype : DType::Float32, dims};
}

double epsilon_of(const Call& call) { return std::max<double>(call.float_or("epsilon", 1e-5F), CUDNN_BN_MIN_EPSILON); }

}  // namespace

void batch_normalization(const Call& call) {
  provider_requires(!call.flag("training_mode"), "refuses BatchNormalization in training mode");
  const DType dtype = call.input(0).dtype();
  const Dims dims = normalized_dims(call.input(0));
  const Operand x(dtype, dims);
  const Operand y(dtype, dims);
  const cudnnBatchNormMode_t mode =
      call.flag("spatial", true) ? CUDNN_BATCHNORM_SPATIAL : CUDNN_BATCHNORM_PER_ACTIVATION;
  const Operand statistics = statistics_of(dtype, dims, mode);
  CUDNN_CHECKED(cudnnBatchNormalizationForwardInference, handle(), mode, one(dtype), zero(dtype), x.descriptor(),
                x.data(), y.descriptor(), y.data(), statistics.descriptor(), statistics.data(), statistics.data(),
                statistics.data(), statistics.data(), epsilon_of(call));
}

// A batch normalization in training mode, in which each channel of each image is a channel of its own.
void instance_normalization(const Call& call) {
  const Tensor& given = call.input(0);
  if (given.count() == 0) return;
  const Dims dims =
      given.dim(0) == 1 ? normalized_dims(given) : Dims{1, product(given.dims(), 0, 2), product(given.dims(), 2), 1};
  const DType dtype = given.dtype();
  const Operand x(dtype, dims);
  const Operand y(dtype, dims);
  const Operand statistics = statistics_of(dtype, dims, CUDNN_BATCHNORM_SPATIAL);
  CUDNN_CHECKED(cudnnBatchNormalizationForwardTraining, handle(), CUDNN_BATCHNORM_SPATIAL, one(dtype), zero(dtype),
                x.descriptor(), x.data(), y.descriptor(), y.data(), statistics.descriptor(), statistics.data(),
                statistics.data(), 1.0, nullptr, nullptr, epsilon_of(call), nullptr, nullptr);
}

void lrn(const Call& call) {
  const int64_t size = call.int_or("size", 0);
  const float alpha = call.float_or("alpha", 1e-4F);
  const float beta = call.float_or("beta", 0.75F);
  provider_requires(size % 2 == 1 && alpha > 0 && beta > 0,
                    "refuses LRN unless size is odd and alpha and beta positive");
  const auto window = CUDNN_DESCRIPTOR(LRN);
  CUDNN_CHECKED(cudnnSetLRNDescriptor, window.get(), static_cast<unsigned>(size), alpha, beta,
                call.float_or("bias", 1));
  const Tensor& given = call.input(0);
  provider_requires(given.rank() == 4 || given.rank() == 5, "refuses LRN unless the input has 4 or 5 axes");
  const Operand x(given.dtype(), given.dims());
  const Operand y(given.dtype(), given.dims());
  CUDNN_CHECKED(cudnnLRNCrossChannelForward, handle(), window.get(), CUDNN_LRN_CROSS_CHANNEL_DIM1, one(given.dtype()),
                x.descriptor(), x.data(), zero(given.dtype()), y.descriptor(), y.data());
}

void bias_softmax(const Call& call) {
  const Tensor& given = call.input(0);
  const DType dtype = given.dtype();
  const int64_t length = product(given.dims(), resolve_axis(call.int_or("axis", 1), given.rank()));
  const bool has_own_kernel = length <= 1024 && length * ir::size_of(dtype) <= 4096;
  if (has_own_kernel || given.count() == 0) return;
  const Operand rows(dtype, {given.count() / length, 1, 1, length});
  CUDNN_CHECKED(cudnnSoftmaxForward, cudnn::handle(), CUDNN_SOFTMAX_ACCURATE, CUDNN_SOFTMAX_MODE_INSTANCE, one(dtype),
                rows.descriptor(), rows.data(), zero(dtype), rows.descriptor(), rows.data());
}

}  // namespace onnxvet::cuda::probes
