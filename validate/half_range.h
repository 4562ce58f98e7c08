#pragma once

#include "validate/executor.h"

namespace onnxvet::validate {

// The float32 values of the main graph that, on one of the cases, leave the range of half precision.
// The model must have been inferred. Throws BackendError.
std::vector<std::string> values_beyond_half(const Executor& executor, const ir::Model& model,
                                            std::span<const TestCase> cases);

}  // namespace onnxvet::validate
