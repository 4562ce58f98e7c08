#include "runtime/ort/library.h"

#include <dlfcn.h>
#include <sched.h>

#include <algorithm>
#include <cstdlib>

#include "runtime/ort/messages.h"
#include "support/text.h"

namespace onnxvet::runtime::ort {
namespace {

// That of ONNX Runtime 1.12, the first with AddExternalInitializers. Call nothing newer.
constexpr uint32_t kApiVersion = 12;
constexpr int kMostThreads = 16;

[[noreturn]] void unavailable(std::string why) { throw BackendError({Failure::Kind::Unavailable, std::move(why)}); }

// Left to itself, ONNX Runtime starts a thread for every core of the machine, also in a container that has two.
int thread_count() {
  if (const char* wanted = std::getenv("OMP_NUM_THREADS")) {
    const auto count = static_cast<int>(std::strtol(wanted, nullptr, 10));
    if (count > 0) return count;
  }
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? std::min(CPU_COUNT(&allowed), kMostThreads) : 1;
}

}  // namespace

const Library& Library::open(const std::string& path) {
  static const Library library(path);
  if (library.path_ != path) unavailable(text("cannot load {} beside {}", path, library.path_));
  return library;
}

Library::Library(const std::string& path) : path_(path) {
  void* handle = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (!handle) unavailable(text("ONNX Runtime does not load: {}", dlerror()));
  auto* get_base = reinterpret_cast<decltype(&OrtGetApiBase)>(dlsym(handle, "OrtGetApiBase"));
  if (!get_base) unavailable(text("{} is not ONNX Runtime's library", path));
  version_ = get_base()->GetVersionString();
  api_ = get_base()->GetApi(kApiVersion);
  if (!api_) unavailable(text("{} is ONNX Runtime {}; 1.{} or newer is needed", path, version_, kApiVersion));

  constexpr auto kind = Failure::Kind::Unavailable;
  OrtThreadingOptions* threading = nullptr;
  check(api_->CreateThreadingOptions(&threading), kind);
  const Owned<OrtThreadingOptions> owned(threading, api_->ReleaseThreadingOptions);
  check(api_->SetGlobalIntraOpNumThreads(threading, thread_count()), kind);
  check(api_->SetGlobalInterOpNumThreads(threading, 1), kind);
  // The passes and other workers want the cores between our calls.
  check(api_->SetGlobalSpinControl(threading, 0), kind);
  check(api_->CreateEnvWithGlobalThreadPools(ORT_LOGGING_LEVEL_FATAL, "onnxvet", threading, &environment_), kind);
  check(api_->DisableTelemetryEvents(environment_), kind);
  check(api_->GetAllocatorWithDefaultOptions(&allocator_), kind);
  check(api_->CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &host_memory_), kind);
}

void Library::check(OrtStatus* status, Failure::Kind kind) const {
  if (!status) return;
  const Owned<OrtStatus> owned(status, api_->ReleaseStatus);
  const bool no_kernel = kind == Failure::Kind::Refused && api_->GetErrorCode(status) == ORT_NOT_IMPLEMENTED;
  throw BackendError(parse_failure(no_kernel ? Failure::Kind::Unsupported : kind, api_->GetErrorMessage(status)));
}

}  // namespace onnxvet::runtime::ort
