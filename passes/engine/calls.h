#pragma once

#include <set>

#include "ir/model.h"

namespace onnxvet::passes {

// The local functions that the main graph calls, directly or through others.
std::set<const ir::Function*> called_functions(const ir::Model& model);

}  // namespace onnxvet::passes
