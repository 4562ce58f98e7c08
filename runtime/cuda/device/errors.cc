#include "runtime/cuda/device/errors.h"

#include "onnxvet/error.h"

namespace onnxvet::cuda {

void throw_invalid(const char* problem) { throw Error(problem); }

void throw_unsupported(const char* what) { throw Unsupported(what); }

}  // namespace onnxvet::cuda
