#include "validate/panel.h"

#include "support/error.h"
#include "support/file.h"

namespace onnxvet::validate {
namespace {

using runtime::BackendKind;

bool rules_out_gpu(const RunOptions& options) {
  return options.device == Device::Cpu || options.backend == BackendChoice::OrtCpu;
}

void add_gpu_witnesses(Panel& panel, const RunOptions& options, Target target) {
  const auto available = [&](BackendKind kind) {
    const std::optional<std::string> why = runtime::why_unavailable(kind, options.ort_library);
    if (why && panel.why_no_gpu.empty()) panel.why_no_gpu = *why;
    return !why;
  };
  if (options.backend != BackendChoice::OrtCuda && available(BackendKind::Cuda)) {
    panel.witnesses.push_back(start_witness(BackendKind::Cuda, options));
    panel.witnesses.back().options.probe = target != Target::OrtCpu;
  }
  const bool second_witness = options.backend == BackendChoice::Auto && target == Target::OrtCuda;
  const bool wanted = options.backend != BackendChoice::Cuda && (second_witness || panel.witnesses.empty());
  if (wanted && available(BackendKind::OrtCuda)) {
    Witness witness = start_witness(BackendKind::OrtCuda, options);
    panel.witnesses.push_back(witness);
    witness.options.optimize = true;
    if (target == Target::OrtCuda) panel.witnesses.push_back(witness);
  }
  if (!panel.witnesses.empty()) panel.why_no_gpu.clear();
}

}  // namespace

runtime::BackendOptions backend_options(const RunOptions& options) {
  if (options.ort_library.find('/') != std::string::npos && !file_exists(options.ort_library)) {
    fail("the ONNX Runtime library {} does not exist", options.ort_library);
  }
  return {options.ort_library, options.timeout_seconds};
}

Witness start_witness(BackendKind kind, const RunOptions& options) {
  return {kind, runtime::start_backend(kind, backend_options(options))};
}

Panel convene(const RunOptions& options, Target target) {
  if (rules_out_gpu(options) && demands_gpu(options)) {
    fail("--device, --backend and --require ask for both the CPU alone and a GPU");
  }
  Panel panel{.needs_gpu = demands_gpu(options)};
  if (!rules_out_gpu(options) && (target != Target::OrtCpu || demands_gpu(options))) {
    add_gpu_witnesses(panel, options, target);
  }
  const bool has_gpu = !panel.witnesses.empty();
  if (has_gpu ? options.cpu_reference : !demands_gpu(options)) {
    panel.witnesses.insert(panel.witnesses.begin(), start_witness(BackendKind::OrtCpu, options));
  }
  if (target == Target::OrtCpu && !panel.witnesses.empty() && !panel.witnesses.front().on_gpu()) {
    Witness deployed = panel.witnesses.front();
    deployed.options.optimize = true;
    panel.witnesses.push_back(deployed);
  }
  return panel;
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
