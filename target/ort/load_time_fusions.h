#pragma once

#include "target/spec.h"

namespace onnxvet::target {

// Gelu and the normalizations as formulas, and the attention of BERT as PyTorch exported it up to version 1.10.
LoadTimeFusions ort_load_time_fusions();

}  // namespace onnxvet::target
