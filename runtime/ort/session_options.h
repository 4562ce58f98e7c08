#pragma once

#include "runtime/ort/library.h"
#include "runtime/ort/ort_backend.h"

namespace onnxvet::runtime::ort {

// Throws BackendError: Unavailable if a provider is refused.
Owned<OrtSessionOptions> session_options(const Library& ort, Provider provider, const SessionOptions& wanted);

}  // namespace onnxvet::runtime::ort
