#include "runtime/ort/session_options.h"

#include <cstdlib>

#include "runtime/ort/custom_ops.h"

namespace onnxvet::runtime::ort {
namespace {

void add_cuda_provider(const Library& ort, OrtSessionOptions* options, bool tf32) {
  OrtCUDAProviderOptionsV2* cuda = nullptr;
  ort.check(ort->CreateCUDAProviderOptions(&cuda), Failure::Kind::Unavailable);
  const Owned<OrtCUDAProviderOptionsV2> owned(cuda, ort->ReleaseCUDAProviderOptions);
  const char* key = "use_tf32";
  const char* value = tf32 ? "1" : "0";
  if (OrtStatus* unknown_option = ort->UpdateCUDAProviderOptions(cuda, &key, &value, 1)) {
    ort->ReleaseStatus(unknown_option);
    if (!tf32) setenv("NVIDIA_TF32_OVERRIDE", "0", 1);  // older releases have no switch of their own
  }
  ort.check(ort->SessionOptionsAppendExecutionProvider_CUDA_V2(options, cuda), Failure::Kind::Unavailable);
}

}  // namespace

Owned<OrtSessionOptions> session_options(const Library& ort, Provider provider, const SessionOptions& wanted) {
  OrtSessionOptions* options = nullptr;
  ort.check(ort->CreateSessionOptions(&options));
  Owned<OrtSessionOptions> owned(options, ort->ReleaseSessionOptions);
  ort.check(ort->DisablePerSessionThreads(options));
  ort.check(ort->SetSessionLogSeverityLevel(options, ORT_LOGGING_LEVEL_FATAL));
  if (!wanted.optimize) {
    // Such a session runs once or twice, so planning and pooling its memory would not pay.
    ort.check(ort->SetSessionGraphOptimizationLevel(options, ORT_DISABLE_ALL));
    ort.check(ort->DisableMemPattern(options));
    ort.check(ort->DisableCpuMemArena(options));
    // Nodes still run one by one. This mode only skips the search for buffers to reuse, which is quadratic.
    if (provider == Provider::Cpu) ort.check(ort->SetSessionExecutionMode(options, ORT_PARALLEL));
  }
  if (provider == Provider::Cuda) {
    add_cuda_provider(ort, options, wanted.tf32);
    const char* no_fallback = wanted.cpu_fallback ? "0" : "1";
    ort.check(ort->AddSessionConfigEntry(options, "session.disable_cpu_ep_fallback", no_fallback));
  }
  if (!wanted.provider.empty()) {
    ort.check(ort->SessionOptionsAppendExecutionProvider(options, wanted.provider.c_str(), nullptr, nullptr, 0),
              Failure::Kind::Unavailable);
  }
  add_custom_ops(ort, options);
  return owned;
}

}  // namespace onnxvet::runtime::ort
