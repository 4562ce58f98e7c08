#pragma once

#include "target/placement.h"
#include "target/stack.h"

namespace onnxvet::target {

// Spec::place of the CUDA provider.
Placement place_on_cuda(const ir::Model& model, const Stack& stack, const PlacementSettings& settings);

}  // namespace onnxvet::target
