#include "runtime/cuda/probe/sequences.h"

namespace onnxvet::cuda::probes {

const void* one(DType dtype) {
  static constexpr float kFloat = 1;
  static constexpr double kDouble = 1;
  return dtype == DType::Float64 ? static_cast<const void*>(&kDouble) : &kFloat;
}

const void* zero(DType /*dtype*/) {
  static constexpr double kZero = 0;
  return &kZero;
}

std::vector<int> narrowed(const Dims& numbers) { return {numbers.begin(), numbers.end()}; }

Dims padded_to(Dims numbers, size_t size, int64_t filler) {
  if (numbers.size() < size) numbers.resize(size, filler);
  return numbers;
}

void* Scratch::data() const {
  device::await();
  if (!memory_) memory_ = device::allocate(bytes_, Place::Varying);
  return memory_.get();
}

Operand::Operand(DType dtype, const Dims& dims)
    : Scratch(product(dims) * ir::size_of(dtype)), dims_(dims), descriptor_(CUDNN_DESCRIPTOR(Tensor)) {
  CUDNN_CHECKED(cudnnSetTensorNdDescriptor, descriptor(), cudnn::data_type(dtype), static_cast<int>(dims.size()),
                narrowed(dims).data(), narrowed(packed_strides(dims)).data());
}

}  // namespace onnxvet::cuda::probes
