#pragma once

#include "target/spec.h"
#include "validate/executor.h"

namespace onnxvet::validate {

// The executors for one command. Their workers start at once.
struct Executors {
  std::vector<Executor> all;  // the reference first; none if what the user demands is not here
  std::string why_no_gpu;
  bool needs_gpu = false;  // the user demands one
};

// Those of the target's list that the options allow and this machine has. Throws Error for options that contradict
// each other.
Executors start_executors(const RunOptions& options, const target::Spec& target);

runtime::BackendOptions backend_options(const RunOptions& options);
Executor start_executor(runtime::BackendKind kind, const RunOptions& options);

bool demands_gpu(const RunOptions& options);
// Whether `verdict` comes from the device that the user demands, if any.
bool meets_requirement(const Verdict& verdict, const RunOptions& options);

}  // namespace onnxvet::validate
