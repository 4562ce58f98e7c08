#include "validate/executors.h"

#include "support/error.h"
#include "support/file.h"

namespace onnxvet::validate {
namespace {

using runtime::BackendKind;

bool rules_out_gpu(const RunOptions& options) {
  return options.device == Device::Cpu || options.backend == BackendChoice::OrtCpu;
}

void add_gpu_executors(Executors& executors, const RunOptions& options, Target target) {
  const auto available = [&](BackendKind kind) {
    const std::optional<std::string> why = runtime::why_unavailable(kind, options.ort_library);
    if (why && executors.why_no_gpu.empty()) executors.why_no_gpu = *why;
    return !why;
  };
  if (options.backend != BackendChoice::OrtCuda && available(BackendKind::Cuda)) {
    executors.all.push_back(start_executor(BackendKind::Cuda, options));
    executors.all.back().options.probe = target != Target::OrtCpu;
  }
  const bool second_executor = options.backend == BackendChoice::Auto && target == Target::OrtCuda;
  const bool wanted = options.backend != BackendChoice::Cuda && (second_executor || executors.all.empty());
  if (wanted && available(BackendKind::OrtCuda)) {
    Executor executor = start_executor(BackendKind::OrtCuda, options);
    executors.all.push_back(executor);
    executor.options.optimize = true;
    if (target == Target::OrtCuda) executors.all.push_back(executor);
  }
  if (!executors.all.empty()) executors.why_no_gpu.clear();
}

}  // namespace

runtime::BackendOptions backend_options(const RunOptions& options) {
  if (options.ort_library.find('/') != std::string::npos && !file_exists(options.ort_library)) {
    fail("the ONNX Runtime library {} does not exist", options.ort_library);
  }
  return {options.ort_library, options.timeout_seconds};
}

Executor start_executor(BackendKind kind, const RunOptions& options) {
  return {kind, runtime::start_backend(kind, backend_options(options))};
}

Executors start_executors(const RunOptions& options, Target target) {
  if (rules_out_gpu(options) && demands_gpu(options)) {
    fail("--device, --backend and --require ask for both the CPU alone and a GPU");
  }
  Executors executors{.needs_gpu = demands_gpu(options)};
  if (!rules_out_gpu(options) && (target != Target::OrtCpu || demands_gpu(options))) {
    add_gpu_executors(executors, options, target);
  }
  const bool has_gpu = !executors.all.empty();
  if (has_gpu ? options.cpu_reference : !demands_gpu(options)) {
    executors.all.insert(executors.all.begin(), start_executor(BackendKind::OrtCpu, options));
  }
  if (target == Target::OrtCpu && !executors.all.empty() && !executors.all.front().on_gpu()) {
    Executor deployed = executors.all.front();
    deployed.options.optimize = true;
    executors.all.push_back(deployed);
  }
  return executors;
}

bool demands_gpu(const RunOptions& options) {
  return options.require == Require::Gpu || options.device == Device::Cuda || options.backend == BackendChoice::Cuda ||
         options.backend == BackendChoice::OrtCuda;
}

bool meets_requirement(const Verdict& verdict, const RunOptions& options) {
  if (verdict.status == Verdict::Status::Failed) return true;
  const bool verified = verdict.status == Verdict::Status::Verified;
  if (demands_gpu(options)) return verified && verdict.on_gpu;
  return verified || options.require == Require::Nothing;
}

}  // namespace onnxvet::validate
