#pragma once

#include "ir/infer/requirements.h"
#include "onnxvet/options.h"

namespace onnxvet::validate {

// Shapes near `shapes` that meet what inference found the model to demand, or as much of it as a short search can.
// The inputs in `fixed` stay as they are.
Shapes fit_sizes(const ir::SizeRequirements& demands, Shapes shapes, const Shapes& fixed);

}  // namespace onnxvet::validate
