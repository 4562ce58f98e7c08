#include "runtime/backends.h"

#include <dlfcn.h>

#include <cstdlib>

#include "runtime/libraries.h"
#include "runtime/ort/ort_backend.h"
#include "support/file.h"
#include "support/text.h"

namespace onnxvet::runtime {
namespace {

constexpr const char* kNoPlugin = "this build has no CUDA plug-in (libonnxvet_cuda.so)";

[[noreturn]] void unavailable(std::string why) { throw BackendError({Failure::Kind::Unavailable, std::move(why)}); }

// Most models need no fallback, so ONNX Runtime is loaded only for the first node that does.
class LazyCpuBackend : public Backend {
 public:
  explicit LazyCpuBackend(std::string ort_library) : ort_library_(std::move(ort_library)) {}
  std::string device() override { return backend().device(); }
  std::unique_ptr<Session> open(const ir::Model& model, const SessionOptions& options) override {
    return backend().open(model, options);
  }

 private:
  Backend& backend() {
    if (!backend_) backend_ = load_backend(BackendKind::OrtCpu, ort_library_);
    return *backend_;
  }

  std::string ort_library_;
  std::unique_ptr<Backend> backend_;
};

class PluginBackend : public Backend {
 public:
  explicit PluginBackend(const std::string& ort_library) : fallback_(ort_library) {
    const std::optional<std::string> path = find_cuda_plugin();
    if (!path) unavailable(kNoPlugin);
    void* plugin = dlopen(path->c_str(), RTLD_NOW | RTLD_LOCAL);
    if (!plugin) unavailable(text("the CUDA plug-in does not load: {}", dlerror()));
    auto* create = reinterpret_cast<CreateCudaBackend*>(dlsym(plugin, kCreateCudaBackend));
    if (!create) unavailable(text("{} is not onnxvet's CUDA plug-in", *path));
    cuda_.reset(create(&fallback_));
  }
  std::string device() override { return cuda_->device(); }
  std::unique_ptr<Session> open(const ir::Model& model, const SessionOptions& options) override {
    return cuda_->open(model, options);
  }

 private:
  LazyCpuBackend fallback_;
  std::unique_ptr<Backend> cuda_;
};

std::optional<std::string> why_no_gpu() {
  if (!file_exists("/dev/nvidiactl") && !file_exists("/dev/dxg")) return "no NVIDIA GPU was found";
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  if (visible && (*visible == '\0' || *visible == '-')) return "CUDA_VISIBLE_DEVICES hides every GPU";
  return std::nullopt;
}

}  // namespace

std::string name_of(BackendKind kind) {
  if (kind == BackendKind::Cuda) return "cuda";
  return kind == BackendKind::OrtCuda ? "ort-cuda" : "ort-cpu";
}

std::unique_ptr<Backend> load_backend(BackendKind kind, const std::string& ort_library) {
  if (kind == BackendKind::Cuda) return std::make_unique<PluginBackend>(ort_library);
  const ort::Provider provider = kind == BackendKind::OrtCuda ? ort::Provider::Cuda : ort::Provider::Cpu;
  return ort::make_backend(find_ort_library(ort_library), provider);
}

std::optional<std::string> why_unavailable(BackendKind kind, const std::string& ort_library) {
  if (kind == BackendKind::OrtCpu) return std::nullopt;
  if (auto why = why_no_gpu()) return why;
  if (kind == BackendKind::Cuda) return find_cuda_plugin() ? std::nullopt : std::optional<std::string>(kNoPlugin);
  const std::string library = find_ort_library(ort_library);
  const bool loader_decides = library.find('/') == std::string::npos;
  if (loader_decides || file_exists(folder_of(library) + "/libonnxruntime_providers_cuda.so")) return std::nullopt;
  return text("{} has no CUDA provider; install onnxruntime-gpu or pass --ort-library", library);
}

}  // namespace onnxvet::runtime
