#pragma once

#include <string_view>

#include "runtime/backend.h"

// Reads the error messages that ONNX Runtime writes.
namespace onnxvet::runtime::ort {

// Finds the node, call and status in an error message, and leaves out its source paths and C++ signatures.
Failure parse_failure(Failure::Kind kind, std::string_view message);

}  // namespace onnxvet::runtime::ort
