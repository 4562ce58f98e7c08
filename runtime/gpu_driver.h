#pragma once

#include <optional>
#include <string>

// What NVIDIA's driver says of the GPU that the backends use. It answers even where there is too little memory for a
// CUDA context.
namespace onnxvet::runtime {

struct GpuMemory {
  size_t free = 0;
  size_t total = 0;
};

std::optional<std::string> gpu_name();
std::optional<GpuMemory> gpu_memory();

}  // namespace onnxvet::runtime
