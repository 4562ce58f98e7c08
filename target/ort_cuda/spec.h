#pragma once

#include "target/spec.h"

namespace onnxvet::target {

inline constexpr Stack kMeasuredCudaStack = {.ort = {1, 32}, .cudnn = {9, 19}};

// ONNX Runtime's CUDA provider.
Spec ort_cuda_spec(const Deployment& deployment);

const ConstraintSet& ort_cuda_constraints();
// For the nodes that the runtime expands, for want of a kernel.
const ConstraintSet& ort_cuda_expansion_constraints();

}  // namespace onnxvet::target
