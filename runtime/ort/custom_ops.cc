#include "runtime/ort/custom_ops.h"

#include "runtime/ort/library.h"

namespace onnxvet::runtime::ort {
namespace {

std::vector<std::string>& libraries_in_use() {
  static std::vector<std::string> libraries;
  return libraries;
}

}  // namespace

void use_custom_ops(std::vector<std::string> libraries) { libraries_in_use() = std::move(libraries); }

void add_custom_ops(const Library& ort, OrtSessionOptions* options) {
  for (const std::string& library : libraries_in_use()) {
    void* handle = nullptr;  // never closed, so every session may use it
    ort.check(ort->RegisterCustomOpsLibrary(options, library.c_str(), &handle), Failure::Kind::Unavailable);
  }
}

}  // namespace onnxvet::runtime::ort
