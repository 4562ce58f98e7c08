#pragma once

#include <optional>

#include "runtime/backend.h"

namespace onnxvet::runtime {

struct GpuMemory {
  size_t free = 0;
  size_t total = 0;
};

// Of the GPU that the backends use. It works where there is too little memory even for a CUDA context.
std::optional<GpuMemory> gpu_memory();

// On a full GPU, CUDA's libraries fail with "internal error", "execution failed" or the like. Where `failure` may
// be one of those, this looks at the memory. If that is short, or the failure says so itself, the result is
// OutOfMemory, with the sizes.
Failure with_memory_explained(Failure failure, std::optional<GpuMemory> (*look)() = gpu_memory);

}  // namespace onnxvet::runtime
