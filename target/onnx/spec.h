#pragma once

#include "target/spec.h"

namespace onnxvet::target {

// Standard operators only, for any runtime.
Spec onnx_spec(const Deployment& deployment);

// What ONNX's specification forbids and its checker lets pass. No provider takes it.
const ConstraintSet& onnx_constraints();

}  // namespace onnxvet::target
