#pragma once

#include <onnxruntime_c_api.h>

#include <memory>
#include <string>

#include "runtime/backend.h"

namespace onnxvet::runtime::ort {

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

// The one ONNX Runtime of this process: two builds would corrupt each other. It is never unloaded.
class Library {
 public:
  // Throws BackendError (Unavailable).
  static const Library& open(const std::string& path);

  const OrtApi& api() const { return *api_; }
  const OrtApi* operator->() const { return api_; }
  OrtEnv* environment() const { return environment_; }
  OrtAllocator* allocator() const { return allocator_; }
  const OrtMemoryInfo* host_memory() const { return host_memory_; }
  const std::string& version() const { return version_; }

  // Throws BackendError for a status that is not null: of `kind`, unless the status tells better.
  void check(OrtStatus* status, Failure::Kind kind = Failure::Kind::Failed) const;

 private:
  explicit Library(const std::string& path);

  const OrtApi* api_ = nullptr;
  OrtEnv* environment_ = nullptr;
  OrtAllocator* allocator_ = nullptr;
  OrtMemoryInfo* host_memory_ = nullptr;
  std::string path_;
  std::string version_;
};

}  // namespace onnxvet::runtime::ort
