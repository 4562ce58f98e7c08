#pragma once

#include "runtime/backend.h"

namespace onnxvet::runtime::ort {

enum class Provider : uint8_t { Cpu, Cuda };

// ONNX Runtime in this process. Throws BackendError (Unavailable).
std::unique_ptr<Backend> make_backend(const std::string& library_path, Provider provider);

}  // namespace onnxvet::runtime::ort
