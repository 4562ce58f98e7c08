#pragma once

#include <string>

namespace onnxvet::cuda {

// A library that is opened by its soname, so a copy that the process has already loaded is the one used.
// It stays loaded. Failures throw Unavailable.
class SharedLibrary {
 public:
  explicit SharedLibrary(std::string soname);
  void* symbol(const char* name) const;

 private:
  std::string soname_;
  void* handle_;
};

}  // namespace onnxvet::cuda

// The function `name` of a library, with the type that its header declares. Looked up once.
#define ONNXVET_FUNCTION(library, name)                                                        \
  ([] {                                                                                        \
    static const auto function = reinterpret_cast<decltype(&(name))>((library).symbol(#name)); \
    return function;                                                                           \
  }())
