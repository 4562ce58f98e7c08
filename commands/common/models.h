#pragma once

#include "ir/model.h"
#include "onnxvet/options.h"

namespace onnxvet::commands {

// Throws Error. Bytes in memory are not copied, so `source` must outlive the model.
ir::Model load(const ModelSource& source);

// Throws Error unless the same feeds suit both.
void require_same_inputs(const ir::Model& first, const ir::Model& second);

}  // namespace onnxvet::commands
