#include "runtime/cuda/libraries/shared_library.h"

#include <dlfcn.h>

#include "runtime/backend.h"
#include "support/text.h"

namespace onnxvet::cuda {

using runtime::BackendError;
using runtime::Failure;

SharedLibrary::SharedLibrary(std::string soname)
    : soname_(std::move(soname)), handle_(dlopen(soname_.c_str(), RTLD_LAZY)) {
  if (!handle_) throw BackendError({.kind = Failure::Kind::Unavailable, .message = dlerror()});
}

void* SharedLibrary::symbol(const char* name) const {
  if (void* address = dlsym(handle_, name)) return address;
  throw BackendError({.kind = Failure::Kind::Unavailable, .message = text("{} has no {}", soname_, name)});
}

}  // namespace onnxvet::cuda
