#pragma once

#include "runtime/cuda/kernels/matmul.h"

namespace onnxvet::cuda::cublas {

// Loads cuBLAS when first called.
void gemm(const Gemm& g);

}  // namespace onnxvet::cuda::cublas
