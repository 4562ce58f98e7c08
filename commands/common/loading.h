#pragma once

#include "commands/common/problem.h"
#include "target/spec.h"

namespace onnxvet::commands {

// The errors for which the target's release refuses to load the model, which must have been inlined and inferred.
Problems find_load_errors(const ir::Model& model, const target::Spec& target);

}  // namespace onnxvet::commands
