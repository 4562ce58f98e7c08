#include "runtime/gpu_driver.h"

#include <dlfcn.h>

#include <array>
#include <cstdint>

namespace onnxvet::runtime {
namespace {

// Both libraries come with the driver, and all their functions return 0 for success.
constexpr const char* kCuda = "libcuda.so.1";
constexpr const char* kNvml = "libnvidia-ml.so.1";

template <class... Arguments>
bool succeeds(const char* library, const char* name, Arguments... arguments) {
  void* opened = dlopen(library, RTLD_LAZY);
  auto* function = opened ? reinterpret_cast<int (*)(Arguments...)>(dlsym(opened, name)) : nullptr;
  return function && function(arguments...) == 0;
}

}  // namespace

std::optional<std::string> gpu_name() {
  std::array<char, 256> name{};
  const bool known = succeeds(kCuda, "cuInit", 0U) &&
                     succeeds(kCuda, "cuDeviceGetName", name.data(), static_cast<int>(name.size()), 0);
  return known ? std::optional<std::string>(name.data()) : std::nullopt;
}

std::optional<GpuMemory> gpu_memory() {
  // CUDA and NVML number the GPUs differently, so the one finds it for the other by its place on the bus.
  std::array<char, 32> bus{};
  void* device = nullptr;
  struct {
    uint64_t total, free, used;
  } memory{};
  const bool known = succeeds(kCuda, "cuInit", 0U) &&
                     succeeds(kCuda, "cuDeviceGetPCIBusId", bus.data(), static_cast<int>(bus.size()), 0) &&
                     succeeds(kNvml, "nvmlInit_v2") &&
                     succeeds(kNvml, "nvmlDeviceGetHandleByPciBusId_v2", bus.data(), &device) &&
                     succeeds(kNvml, "nvmlDeviceGetMemoryInfo", device, &memory);
  return known ? std::optional(GpuMemory{memory.free, memory.total}) : std::nullopt;
}

}  // namespace onnxvet::runtime
