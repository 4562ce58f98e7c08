#pragma once

#include "runtime/cuda/engine/call.h"
#include "runtime/cuda/libraries/cudnn.h"

// ONNX Runtime's cuDNN calls for each operator, on scratch memory. Each throws a cudnn::Refusal or a
// ProviderRefusal where the provider would fail. Descriptors come first, and need no GPU.
namespace onnxvet::cuda::probes {

void conv(const Call& call);
void conv_transpose(const Call& call);
void channels_last_conv(const Call& call);
void fused_conv(const Call& call);
void pool(const Call& call);
void batch_normalization(const Call& call);
void instance_normalization(const Call& call);
void lrn(const Call& call);
void bias_softmax(const Call& call);
void attention(const Call& call);
void reduction(const Call& call);
void einsum(const Call& call);
void recurrence(const Call& call);

// The provider stops before it reaches cuDNN.
class ProviderRefusal : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

inline void provider_requires(bool holds, const char* otherwise) {
  if (!holds) throw ProviderRefusal(otherwise);
}

// cuDNN reads a factor as double for double tensors, and as float for all others.
const void* one(DType dtype);
const void* zero(DType dtype);

// As the provider narrows sizes for cuDNN.
std::vector<int> narrowed(const Dims& numbers);
// With `filler` appended up to `size`.
Dims padded_to(Dims numbers, size_t size, int64_t filler);

// Uninitialized GPU memory, allocated when first used.
class Scratch {
 public:
  explicit Scratch(size_t bytes) : bytes_(bytes) {}
  void* data() const;
  size_t size() const { return bytes_; }

 private:
  size_t bytes_;
  mutable std::shared_ptr<void> memory_;
};

// A packed tensor, described as the provider does: with its rank as it is, and no check for zeros.
class Operand : public Scratch {
 public:
  Operand(DType dtype, const Dims& dims);
  cudnnTensorDescriptor_t descriptor() const { return descriptor_.get(); }
  const Dims& dims() const { return dims_; }

 private:
  Dims dims_;
  cudnn::Owned<cudnnTensorDescriptor_t> descriptor_;
};

}  // namespace onnxvet::cuda::probes
