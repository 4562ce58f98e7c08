#include "target/registry.h"

#include "support/error.h"
#include "target/onnx/spec.h"
#include "target/ort_cpu/spec.h"
#include "target/ort_cuda/spec.h"

namespace onnxvet::target {
namespace {

// In the order of the public enum. A new target goes to the end.
std::vector<MakeSpec>& makers() {
  static std::vector<MakeSpec> all{
      onnx_spec,
      ort_cuda_spec,
      ort_cpu_spec,
  };
  return all;
}

}  // namespace

Spec spec_for(Target target, const Deployment& deployment) {
  const auto index = static_cast<size_t>(target);
  if (index >= makers().size()) fail("there is no target number {}", index);
  return makers()[index](deployment);
}

std::vector<std::string> target_names() {
  std::vector<std::string> names;
  for (const MakeSpec make : makers()) names.push_back(make({}).name);
  return names;
}

const Spec& portable_spec() {
  static const Spec spec = spec_for(Target::Onnx);
  return spec;
}

Target add_target(MakeSpec make) {
  makers().push_back(make);
  return static_cast<Target>(makers().size() - 1);
}

}  // namespace onnxvet::target
