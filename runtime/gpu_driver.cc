#include "runtime/gpu_driver.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstdint>

#include "runtime/backend.h"
#include "support/text.h"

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

void free_on_gpu(void* address) { succeeds(kCuda, "cuMemFree_v2", address); }

[[noreturn]] void copy_failed() {
  throw BackendError({.message = "a copy between the host and the GPU failed", .spoils_gpu = true});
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

GpuBuffer::GpuBuffer(size_t size) : address_(nullptr, free_on_gpu), size_(size) {
  void* address = nullptr;
  if (!succeeds(kCuda, "cuMemAlloc_v2", &address, std::max<size_t>(size, 1))) {
    throw BackendError({.kind = Failure::Kind::OutOfMemory,
                        .message = text("cannot allocate {} on the GPU", size_text(size)),
                        .gpu_shortage = Failure::GpuShortage::Certain});
  }
  address_.reset(address);
}

// A copy from pageable memory may return before the data has arrived.
void GpuBuffer::write(const Bytes& bytes) {  // NOLINT(readability-make-member-function-const)
  if (size_ == 0) return;
  if (!succeeds(kCuda, "cuMemcpyHtoD_v2", address(), bytes.data(), size_) || !succeeds(kCuda, "cuCtxSynchronize"))
    copy_failed();
}

Bytes GpuBuffer::read() const {
  Buffer host(size_);
  if (size_ > 0 && !succeeds(kCuda, "cuMemcpyDtoH_v2", host.data(), address(), size_)) copy_failed();
  return std::move(host).freeze();
}

}  // namespace onnxvet::runtime
