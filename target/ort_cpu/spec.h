#pragma once

#include "target/spec.h"

namespace onnxvet::target {

inline constexpr Version kMeasuredCpuOrt = {1, 32};

// ONNX Runtime's CPU provider.
Spec ort_cpu_spec(const Deployment& deployment);

const ConstraintSet& ort_cpu_constraints();

}  // namespace onnxvet::target
