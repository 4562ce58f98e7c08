#include "runtime/gpu_failure.h"

#include <algorithm>

#include "support/text.h"

namespace onnxvet::runtime {
namespace {

using GpuShortage = Failure::GpuShortage;

// More than a library asks for at once, to load its kernels or to make a handle.
constexpr size_t kShortBelow = size_t{256} << 20;

bool mentions(std::string_view words, std::initializer_list<std::string_view> signs) {
  return std::ranges::any_of(signs, [&](std::string_view sign) { return words.find(sign) != std::string_view::npos; });
}

GpuShortage shortage_behind(const Failure& failure, std::string_view words) {
  if (mentions(words, {"bad_alloc"})) return GpuShortage::None;
  if (failure.kind == Failure::Kind::OutOfMemory) {
    // Pinned memory is the host's, but to map it the driver needs some of the GPU's too.
    const bool on_host = failure.call == "cudaHostAlloc" || failure.call == "cudaMallocHost" ||
                         mentions(words, {"_HOST_ALLOCATION_FAILED"});
    return on_host ? GpuShortage::Possible : GpuShortage::Certain;
  }
  // Any other status names a fault of the call itself. ONNX Runtime may give cuBLAS's three only by their numbers.
  const bool is_vague =
      mentions(words, {"_STATUS_INTERNAL_ERROR", "_STATUS_EXECUTION_FAILED", "_STATUS_NOT_INITIALIZED",
                       "CUDNN_FE failure", "CUBLAS failure 1:", "CUBLAS failure 13:", "CUBLAS failure 14:"});
  return is_vague ? GpuShortage::Possible : GpuShortage::None;
}

}  // namespace

Failure with_gpu_signs(Failure failure, std::string_view library_words) {
  failure.gpu_shortage = shortage_behind(failure, library_words);
  failure.spoils_gpu = mentions(library_words, {"cudaError", "CUDA failure", "EXECUTION_FAILED"});
  return failure;
}

Failure with_memory_explained(Failure failure, std::optional<GpuMemory> (*look)()) {
  if (failure.gpu_shortage == GpuShortage::None || failure.gpu_shortage == GpuShortage::Measured) return failure;
  const std::optional<GpuMemory> memory = look();
  if (!memory || (failure.gpu_shortage == GpuShortage::Possible && memory->free >= kShortBelow)) return failure;
  failure.kind = Failure::Kind::OutOfMemory;
  failure.gpu_shortage = GpuShortage::Measured;
  failure.message = text("out of GPU memory, with {} of {} free: {}", size_text(memory->free), size_text(memory->total),
                         failure.message);
  return failure;
}

}  // namespace onnxvet::runtime
