#include "validate/executors.h"

#include <algorithm>

#include "support/error.h"
#include "support/file.h"

namespace onnxvet::validate {
namespace {

using runtime::BackendKind;
using target::ExecutorPlan;

bool rules_out_gpu(const RunOptions& options) {
  return options.device == Device::Cpu || options.backend == BackendChoice::OrtCpu;
}

// `--backend` picks one of the GPU backends.
bool is_chosen(BackendKind kind, BackendChoice choice) {
  if (choice == BackendChoice::Cuda) return kind == BackendKind::Cuda;
  return choice != BackendChoice::OrtCuda || kind == BackendKind::OrtCuda;
}

// The target's GPU plans that take part. `why_none` gets the first obstacle.
std::vector<const ExecutorPlan*> plans_on_gpu(const RunOptions& options, const target::Spec& target,
                                              std::string& why_none) {
  std::vector<const ExecutorPlan*> plans;
  if (rules_out_gpu(options) || !(target.on_gpu || demands_gpu(options))) return plans;
  for (const ExecutorPlan& plan : target.executors) {
    if (!plan.on_gpu() || !is_chosen(plan.backend, options.backend)) continue;
    if (plan.substitute && !plans.empty()) continue;
    const std::optional<std::string> obstacle = runtime::why_unavailable(plan.backend, options.ort_library);
    if (!obstacle) plans.push_back(&plan);
    if (obstacle && why_none.empty()) why_none = *obstacle;
  }
  if (!plans.empty()) why_none.clear();
  return plans;
}

// Executors on one backend share its worker.
Executor executor_for(const ExecutorPlan& plan, const std::vector<Executor>& started, const RunOptions& options) {
  const auto twin = std::ranges::find(started, plan.backend, &Executor::kind);
  Executor executor = twin == started.end() ? start_executor(plan.backend, options) : *twin;
  executor.options = {.probe = plan.probe, .optimize = plan.optimize, .provider = plan.provider};
  return executor;
}

// Or a mistake in the option would only turn validation off.
void require_custom_ops(const RunOptions& options) {
  try {
    start_executor(BackendKind::OrtCpu, options).backend->device();
  } catch (const runtime::BackendError& error) {
    fail("--custom-ops: {}", error.failure.message);
  }
}

}  // namespace

runtime::BackendOptions backend_options(const RunOptions& options) {
  if (options.ort_library.find('/') != std::string::npos && !file_exists(options.ort_library)) {
    fail("the ONNX Runtime library {} does not exist", options.ort_library);
  }
  runtime::BackendOptions backend{options.ort_library, options.timeout_seconds};
  for (const std::string& library : options.custom_ops) {
    if (!is_regular_file(library)) fail("the library of custom operators {} does not exist", library);
    const std::string path = *real_path(library);  // or the loader would look for a bare name in its own folders
    if (std::ranges::count(backend.custom_ops, path) == 0) backend.custom_ops.push_back(path);
  }
  return backend;
}

Executor start_executor(BackendKind kind, const RunOptions& options) {
  return {kind, runtime::start_backend(kind, backend_options(options))};
}

Executors start_executors(const RunOptions& options, const target::Spec& target) {
  if (rules_out_gpu(options) && demands_gpu(options)) {
    fail("--device, --backend and --require ask for both the CPU alone and a GPU");
  }
  if (!options.custom_ops.empty()) require_custom_ops(options);
  Executors executors{.needs_gpu = demands_gpu(options)};
  const std::vector<const ExecutorPlan*> on_gpu = plans_on_gpu(options, target, executors.why_no_gpu);
  // The CPU is a GPU's reference, and stands in for a GPU that nobody demands.
  const bool uses_cpu = on_gpu.empty() ? !executors.needs_gpu : options.cpu_reference;
  for (const ExecutorPlan& plan : target.executors) {
    const bool takes_part = plan.on_gpu() ? std::ranges::count(on_gpu, &plan) > 0 : uses_cpu;
    if (takes_part) executors.all.push_back(executor_for(plan, executors.all, options));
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
