#include "runtime/describe_library.h"

#include <dlfcn.h>
#include <link.h>
#include <onnxruntime_c_api.h>

#include <array>

#include "support/text.h"

// The signatures are written out here because this is built without CUDA's headers too.
namespace onnxvet::runtime {
namespace {

template <class Signature>
Signature* find(void* library, const char* name) {
  return reinterpret_cast<Signature*>(dlsym(library, name));
}

// From 9.0 on, the major version counts in ten thousands.
std::string cudnn_version(size_t number) {
  const size_t major = number >= 90000 ? 10000 : 1000;
  return text("{}.{}.{}", number / major, number % major / 100, number % 100);
}

std::string cuda_version(int (*get)(int*)) {
  int number = 0;
  return get(&number) == 0 ? text("{}.{}", number / 1000, number % 1000 / 10) : "";
}

std::string nvrtc_version(int (*get)(int*, int*)) {
  int major = 0;
  int minor = 0;
  return get(&major, &minor) == 0 ? text("{}.{}", major, minor) : "";
}

// cuBLAS, cuRAND and cuFFT give the three numbers one by one.
std::string version_by_parts(int (*get)(int, int*)) {
  std::array<int, 3> parts{};
  for (int i = 0; i < 3; ++i) {
    if (get(i, &parts.at(i)) != 0) return "";
  }
  return text("{}.{}.{}", parts[0], parts[1], parts[2]);
}

std::string gpu_lines(void* driver) {
  constexpr int kComputeMajor = 75;
  constexpr int kComputeMinor = 76;
  auto* initialize = find<int(unsigned)>(driver, "cuInit");
  auto* count_devices = find<int(int*)>(driver, "cuDeviceGetCount");
  auto* get_device = find<int(int*, int)>(driver, "cuDeviceGet");
  auto* get_name = find<int(char*, int, int)>(driver, "cuDeviceGetName");
  auto* get_attribute = find<int(int*, int, int)>(driver, "cuDeviceGetAttribute");
  auto* get_memory = find<int(size_t*, int)>(driver, "cuDeviceTotalMem_v2");
  if (!initialize || !count_devices || !get_device || !get_name || !get_attribute || !get_memory) return "";
  int count = 0;
  if (initialize(0) != 0 || count_devices(&count) != 0) return "";
  std::string lines;
  for (int i = 0, device = 0; i < count && get_device(&device, i) == 0; ++i) {
    std::array<char, 256> name{};
    int major = 0;
    int minor = 0;
    size_t memory = 0;
    get_name(name.data(), name.size() - 1, device);
    get_attribute(&major, kComputeMajor, device);
    get_attribute(&minor, kComputeMinor, device);
    get_memory(&memory, device);
    lines += text("\n{}, compute capability {}.{}, {}", name.data(), major, minor, size_text(memory));
  }
  return lines;
}

std::string version_lines(void* library, const std::string& function) {
  const char* name = function.c_str();
  if (dlsym(library, name) == nullptr) return "";
  if (function == "onnxvet_built_with") return find<const char*()>(library, name)();
  if (function == "cudnnGetVersion") return cudnn_version(find<size_t()>(library, name)());
  if (function == "cudnnGetCudartVersion") return std::to_string(find<size_t()>(library, name)() / 1000);
  if (function == "nvrtcVersion") return nvrtc_version(find<int(int*, int*)>(library, name));
  if (function.ends_with("GetProperty")) return version_by_parts(find<int(int, int*)>(library, name));
  if (function == "OrtGetApiBase") return find<const OrtApiBase*()>(library, name)()->GetVersionString();
  if (function == "cudaRuntimeGetVersion") return cuda_version(find<int(int*)>(library, name));
  if (function == "cuDriverGetVersion") return cuda_version(find<int(int*)>(library, name)) + gpu_lines(library);
  return "";
}

}  // namespace

std::string describe_library(const std::string& function, const std::string& library) {
  void* handle = dlopen(library.c_str(), RTLD_LAZY | RTLD_LOCAL);
  link_map* loaded = nullptr;
  if (handle == nullptr || dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&loaded)) != 0) return "";
  return text("{}\n{}", loaded->l_name, version_lines(handle, function));
}

}  // namespace onnxvet::runtime
