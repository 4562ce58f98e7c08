#include "runtime/ort/session_options.h"

#include <cstdlib>

#include "runtime/ort/custom_ops.h"
#include "support/text.h"

namespace onnxvet::runtime::ort {
namespace {

// One call for all: each sets what it does not name back to the default.
OrtStatus* update(const Library& ort, OrtCUDAProviderOptionsV2* cuda,
                  const std::map<std::string, std::string>& wanted) {
  std::vector<const char*> keys;
  std::vector<const char*> values;
  for (const auto& [key, value] : wanted) {
    keys.push_back(key.c_str());
    values.push_back(value.c_str());
  }
  return ort->UpdateCUDAProviderOptions(cuda, keys.data(), values.data(), keys.size());
}

void add_cuda_provider(const Library& ort, OrtSessionOptions* options, const SessionOptions& wanted) {
  OrtCUDAProviderOptionsV2* cuda = nullptr;
  ort.check(ort->CreateCUDAProviderOptions(&cuda), Failure::Kind::Unavailable);
  const Owned<OrtCUDAProviderOptionsV2> owned(cuda, ort->ReleaseCUDAProviderOptions);
  std::map<std::string, std::string> with_tf32 = wanted.settings.provider_options;
  with_tf32.emplace("use_tf32", wanted.tf32 ? "1" : "0");
  if (OrtStatus* unknown_option = update(ort, cuda, with_tf32)) {
    ort->ReleaseStatus(unknown_option);
    if (!wanted.settings.provider_options.empty())
      ort.check(update(ort, cuda, wanted.settings.provider_options), Failure::Kind::Refused);
    if (!wanted.tf32) setenv("NVIDIA_TF32_OVERRIDE", "0", 1);  // older releases have no switch of their own
  }
  ort.check(ort->SessionOptionsAppendExecutionProvider_CUDA_V2(options, cuda), Failure::Kind::Unavailable);
}

GraphOptimizationLevel level_named(const std::string& name) {
  if (name == "ORT_ENABLE_ALL") return ORT_ENABLE_ALL;
  if (name == "ORT_ENABLE_EXTENDED") return ORT_ENABLE_EXTENDED;
  if (name == "ORT_ENABLE_BASIC") return ORT_ENABLE_BASIC;
  if (name == "ORT_DISABLE_ALL") return ORT_DISABLE_ALL;
  throw BackendError({Failure::Kind::Refused, text("there is no graph optimization level '{}'", name)});
}

void apply_settings(const Library& ort, OrtSessionOptions* options, const SessionSettings& settings) {
  ort.check(ort->SetSessionGraphOptimizationLevel(options, level_named(settings.graph_optimization_level)));
  for (const auto& [key, value] : settings.session_config)
    ort.check(ort->AddSessionConfigEntry(options, key.c_str(), value.c_str()), Failure::Kind::Refused);
}

}  // namespace

Owned<OrtSessionOptions> session_options(const Library& ort, Provider provider, const SessionOptions& wanted) {
  OrtSessionOptions* options = nullptr;
  ort.check(ort->CreateSessionOptions(&options));
  Owned<OrtSessionOptions> owned(options, ort->ReleaseSessionOptions);
  ort.check(ort->DisablePerSessionThreads(options));
  ort.check(ort->SetSessionLogSeverityLevel(options, ORT_LOGGING_LEVEL_FATAL));
  if (wanted.optimize) {
    apply_settings(ort, options, wanted.settings);
  } else {
    // Such a session runs once or twice, so planning and pooling its memory would not pay.
    ort.check(ort->SetSessionGraphOptimizationLevel(options, ORT_DISABLE_ALL));
    ort.check(ort->DisableMemPattern(options));
    ort.check(ort->DisableCpuMemArena(options));
    // Nodes still run one by one. This mode only skips the search for buffers to reuse, which is quadratic.
    if (provider == Provider::Cpu) ort.check(ort->SetSessionExecutionMode(options, ORT_PARALLEL));
  }
  if (provider == Provider::Cuda) {
    add_cuda_provider(ort, options, wanted);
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
