#pragma once

#include <optional>
#include <string_view>

#include "runtime/backend.h"
#include "runtime/gpu_driver.h"

// What a library's failure says about the state of the GPU.
namespace onnxvet::runtime {

// Sets `gpu_shortage` and `spoils_gpu` from the library's own words: the name of its status, or ONNX Runtime's message.
Failure with_gpu_signs(Failure failure, std::string_view library_words);

// On a full GPU, CUDA's libraries fail with "internal error", "execution failed" or the like. Where `failure` may
// be one of those, this looks at the memory. If that is short, or the shortage is certain, the result is
// OutOfMemory, with the sizes.
Failure with_memory_explained(Failure failure, std::optional<GpuMemory> (*look)() = gpu_memory);

}  // namespace onnxvet::runtime
