#pragma once

#include "passes/engine/rule.h"

namespace onnxvet::passes::fuse_ort {

void add_host_size_rules(Rules& rules);

// A scalar or a list of one that is computed from sizes, as a list of one that lies on the GPU without a copy.
const Value* add_size_on_gpu(Patch& patch, const Value* size);

}  // namespace onnxvet::passes::fuse_ort
