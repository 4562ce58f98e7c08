#include "runtime/gpu_memory.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>

#include "support/text.h"

namespace onnxvet::runtime {
namespace {

// More than a library asks for at once, to load its kernels or to make a handle.
constexpr size_t kShortBelow = size_t{256} << 20;
constexpr std::string_view kOutOfGpuMemory = "out of GPU memory";

// Both libraries come with the driver, and all their functions return 0 for success.
template <class... Arguments>
bool succeeds(void* library, const char* name, Arguments... arguments) {
  auto* function = library ? reinterpret_cast<int (*)(Arguments...)>(dlsym(library, name)) : nullptr;
  return function && function(arguments...) == 0;
}

bool mentions(const Failure& failure, std::initializer_list<std::string_view> signs) {
  const std::string words = failure.status + failure.message;
  return std::ranges::any_of(signs, [&](std::string_view sign) { return words.find(sign) != std::string::npos; });
}

// Any other status names a fault of the call itself. ONNX Runtime may give cuBLAS's three only by their numbers.
bool may_be_for_memory(const Failure& failure) {
  return mentions(failure, {"_STATUS_INTERNAL_ERROR", "_STATUS_EXECUTION_FAILED", "_STATUS_NOT_INITIALIZED",
                            "CUDNN_FE failure", "CUBLAS failure 1:", "CUBLAS failure 13:", "CUBLAS failure 14:"});
}

}  // namespace

std::optional<GpuMemory> gpu_memory() {
  // CUDA and NVML number the GPUs differently, so the one finds it for the other by its place on the bus.
  static void* const cuda = dlopen("libcuda.so.1", RTLD_LAZY);
  static void* const nvml = dlopen("libnvidia-ml.so.1", RTLD_LAZY);
  std::array<char, 32> bus{};
  void* device = nullptr;
  struct {
    uint64_t total, free, used;
  } memory{};
  const bool known = succeeds(cuda, "cuInit", 0U) &&
                     succeeds(cuda, "cuDeviceGetPCIBusId", bus.data(), static_cast<int>(bus.size()), 0) &&
                     succeeds(nvml, "nvmlInit_v2") &&
                     succeeds(nvml, "nvmlDeviceGetHandleByPciBusId_v2", bus.data(), &device) &&
                     succeeds(nvml, "nvmlDeviceGetMemoryInfo", device, &memory);
  return known ? std::optional(GpuMemory{memory.free, memory.total}) : std::nullopt;
}

Failure with_memory_explained(Failure failure, std::optional<GpuMemory> (*look)()) {
  const bool says_so = failure.kind == Failure::Kind::OutOfMemory;
  // The host's memory can run out too.
  if (mentions(failure, {kOutOfGpuMemory, "bad_alloc"}) || !(says_so || may_be_for_memory(failure))) return failure;
  const std::optional<GpuMemory> memory = look();
  if (!memory || (!says_so && memory->free >= kShortBelow)) return failure;
  failure.kind = Failure::Kind::OutOfMemory;
  failure.message = text("{}, with {} of {} free: {}", kOutOfGpuMemory, size_text(memory->free),
                         size_text(memory->total), failure.message);
  return failure;
}

}  // namespace onnxvet::runtime
