#include "target/ort_cpu/spec.h"

#include "target/onnx/spec.h"
#include "target/ort/kernels.h"
#include "target/ort/load_time_fusions.h"

namespace onnxvet::target {

Spec ort_cpu_spec(const Deployment& deployment) {
  Spec spec{.name = "ort-cpu",
            .provider = "CPU",
            .stack = stack_for(deployment, {.ort = newest_release()}),
            .domains = {ir::kMicrosoftDomain},
            .kernels = Provider::Cpu,
            .load_time_fusions = ort_load_time_fusions(),
            .executors = {
                {BackendKind::OrtCpu},
                {BackendKind::Cuda},
                {.backend = BackendKind::OrtCuda, .substitute = true},
                {.backend = BackendKind::OrtCpu, .optimize = true},
            }};
  spec.placement_evidence = evidence_for_kernels(spec.stack.ort);
  spec.constraints.add(ort_cpu_constraints(), Scope::Provider, spec.stack);
  spec.constraints.add(onnx_constraints(), Scope::Everywhere, spec.stack);
  return spec;
}

}  // namespace onnxvet::target
