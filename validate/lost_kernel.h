#pragma once

#include "validate/executor.h"

namespace onnxvet::validate {

// Whether ONNX Runtime itself has no kernel for a node, which its users would meet too. What our own backend lacks, or
// what a build of the CUDA provider lacks for this GPU once a node runs, says nothing of the model.
inline bool runtime_lacks_kernel(const Executor& executor, const runtime::Failure& failure) {
  if (failure.kind != runtime::Failure::Kind::Unsupported || executor.kind == runtime::BackendKind::Cuda) return false;
  return !executor.on_gpu() || failure.op.empty();
}

}  // namespace onnxvet::validate
