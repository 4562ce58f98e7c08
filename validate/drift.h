#pragma once

#include <unordered_map>

#include "validate/executor.h"

namespace onnxvet::validate {

// How far the second model has drifted from the first along the way: the relative L2 error of each float value that
// their main graphs have under one name. It is taken over a sample of a large value's elements. Throws BackendError.
std::unordered_map<std::string, double> measure_drift(const Executor& executor, const ir::Model& first,
                                                      const ir::Model& second, const runtime::Feeds& feeds);

}  // namespace onnxvet::validate
