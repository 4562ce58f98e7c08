#pragma once

#include "commands/common/problem.h"

namespace onnxvet::commands {

// Whether two problems, of models with other names and sizes, are one failure.
bool is_same_failure(const Problem& first, const Problem& second);

}  // namespace onnxvet::commands
