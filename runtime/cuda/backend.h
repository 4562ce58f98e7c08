#pragma once

#include <memory>

#include "runtime/backend.h"

namespace onnxvet::cuda {

// Returns at once, while CUDA starts in the background. With no GPU, `device` and `open` throw Unavailable.
std::unique_ptr<runtime::Backend> make_backend(runtime::Backend* fallback);

}  // namespace onnxvet::cuda
