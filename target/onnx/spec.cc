#include "target/onnx/spec.h"

#include "target/ort_cuda/spec.h"

namespace onnxvet::target {

// A portable model is held to the CUDA provider, the most demanding one that we know.
Spec onnx_spec(const Deployment& deployment) {
  Spec spec = ort_cuda_spec(deployment);
  spec.name = "onnx";
  spec.portable = true;
  spec.domains = {};
  spec.slow_fusions = {};
  spec.executors = {
      {BackendKind::OrtCpu},
      {.backend = BackendKind::Cuda, .probe = true},
      {.backend = BackendKind::OrtCuda, .substitute = true},
  };
  return spec;
}

}  // namespace onnxvet::target
