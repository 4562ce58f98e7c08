#pragma once

#include <optional>

#include "runtime/cuda/kernels/window.h"

// Convolution by cuDNN's graph API, which is also ONNX Runtime's way. Plans are kept for the process, by shape.
namespace onnxvet::cuda::cudnn {

// Nothing where cuDNN has no engine for it.
std::optional<Tensor> convolve(const Tensor& x, const Tensor& w, const Convolution& how);

// Throws a Refusal unless cuDNN can plan it.
void check_convolution(DType dtype, const Dims& x, const Dims& w, const Convolution& how);

}  // namespace onnxvet::cuda::cudnn
