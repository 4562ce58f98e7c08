#pragma once

#include "commands/common/problem.h"
#include "validate/baseline.h"

namespace onnxvet::commands {

// The CPU provider keeps float32 between float16 nodes, and a GPU does not. Where that changes the outputs of one of
// the baseline's cases, this names the node whose result leaves float16's range.
Problems find_hidden_overflow(const ir::Model& model, const validate::Baseline& baseline,
                              const validate::Executor& cpu);

}  // namespace onnxvet::commands
