#pragma once

#include "validate/executor.h"

namespace onnxvet::validate {

// The executors for one command. Their workers start at once.
struct Executors {
  std::vector<Executor> all;  // the reference first; none if what the user demands is not here
  std::string why_no_gpu;
  bool needs_gpu = false;  // the user demands one
};

// The reference is ort-cpu. Our CUDA runtime joins it where there is a GPU, and so does the user's ONNX Runtime
// where the target is its CUDA provider. Throws Error for options that contradict each other.
Executors start_executors(const RunOptions& options, Target target);

runtime::BackendOptions backend_options(const RunOptions& options);
Executor start_executor(runtime::BackendKind kind, const RunOptions& options);

bool demands_gpu(const RunOptions& options);
// Whether `verdict` comes from the device that the user demands, if any.
bool meets_requirement(const Verdict& verdict, const RunOptions& options);

}  // namespace onnxvet::validate
