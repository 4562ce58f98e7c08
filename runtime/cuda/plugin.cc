#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <cudnn_version.h>

#include "runtime/cuda/backend.h"
#include "support/text.h"

extern "C" {

[[gnu::visibility("default")]] onnxvet::runtime::Backend* onnxvet_create_cuda_backend(
    onnxvet::runtime::Backend* fallback) {
  return onnxvet::cuda::make_backend(fallback).release();
}

// The versions of CUDA, cuDNN and cuBLAS: "13.0 9.19.0 13.1.0".
[[gnu::visibility("default")]] const char* onnxvet_built_with() {
  static const std::string versions =
      onnxvet::text("{}.{} {}.{}.{} {}.{}.{}", CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10, CUDNN_MAJOR,
                    CUDNN_MINOR, CUDNN_PATCHLEVEL, CUBLAS_VER_MAJOR, CUBLAS_VER_MINOR, CUBLAS_VER_PATCH);
  return versions.c_str();
}
}
