#pragma once

#include "validate/executor.h"

namespace onnxvet::validate {

// ONNX gives zeros for a query of an Attention that may see no key, and so does our CUDA runtime. Older releases of
// ONNX Runtime give the mean of the values, or NaN.
//
// This is the model with zeros in just the rows for which, on these inputs, the mask hides every key. Nothing if there
// is no such row. Throws BackendError.
std::optional<ir::Model> with_blind_queries_zeroed(const Executor& executor, const ir::Model& model,
                                                   const runtime::Feeds& feeds);

}  // namespace onnxvet::validate
