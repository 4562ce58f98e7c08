#pragma once

#include <cstdint>
#include <string>

namespace onnxvet::target {

enum class BackendKind : uint8_t { OrtCpu, OrtCuda, Cuda };

// One way to run a model for validation.
struct ExecutorPlan {
  BackendKind backend;
  bool optimize = false;      // with ONNX Runtime's own graph optimizations, as in deployment
  bool probe = false;         // our CUDA runtime also makes the provider's cuDNN calls
  bool substitute = false;    // it takes part only if no other GPU backend does
  std::string provider = {};  // a further execution provider that ONNX Runtime is to use, by its name there

  bool on_gpu() const { return backend != BackendKind::OrtCpu; }
};

}  // namespace onnxvet::target
