#pragma once

#include <memory>
#include <optional>
#include <string>

#include "support/bytes.h"

// What NVIDIA's driver says of the GPU that the backends use. It answers even where there is too little memory for a
// CUDA context.
namespace onnxvet::runtime {

struct GpuMemory {
  size_t free = 0;
  size_t total = 0;
};

std::optional<std::string> gpu_name();
std::optional<GpuMemory> gpu_memory();

// Memory on the GPU, in the CUDA context that this thread has already. Each member throws BackendError.
class GpuBuffer {
 public:
  explicit GpuBuffer(size_t size);

  void* address() const { return address_.get(); }
  // Both return when the copy is complete. `bytes` has the buffer's size.
  void write(const Bytes& bytes);
  Bytes read() const;

 private:
  std::unique_ptr<void, void (*)(void*)> address_;
  size_t size_;
};

}  // namespace onnxvet::runtime
