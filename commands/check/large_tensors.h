#pragma once

#include "commands/common/problem.h"

namespace onnxvet::commands {

// A note on the tensor that first passes 2^31 elements as the dynamic axes grow, if that happens at sizes up to 65536.
// The model must have been inferred.
Problems find_large_tensor(const ir::Model& model);

}  // namespace onnxvet::commands
