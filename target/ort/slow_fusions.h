#pragma once

#include "target/spec.h"

namespace onnxvet::target {

// On every provider of ONNX Runtime.
inline constexpr SlowFusion kExpandedGroupNormalization{
    "GroupNormalization",
    "ONNX Runtime has no kernel for GroupNormalization, and expands it into more nodes than it replaces (1.05 ms "
    "against 0.61 ms for 128 channels of 64x64 on release 1.26's CPU provider)"};

}  // namespace onnxvet::target
