#pragma once

#include "runtime/cuda/engine/call.h"
#include "runtime/cuda/kernels/window.h"

// Readings of a node that its kernel and its probe share.
namespace onnxvet::cuda {

// As in ONNX Runtime, SAME gives a negative pad where the stride exceeds the kernel.
Convolution read_convolution(const Call& call, const Dims& x, const Dims& w);
// These two also read ConvTransposeWithDynamicPads, whose third input holds the pads.
Convolution read_transposed_convolution(const Call& call);
Tensor transposed_bias(const Call& call);
// The window of a global pool is its whole input.
Window read_pool(const Call& call);
// Throws Unsupported where ONNX and ONNX Runtime place the window differently.
Window without_negative_pads(Window window);

Dims read_reduced_axes(const Call& call);

}  // namespace onnxvet::cuda
