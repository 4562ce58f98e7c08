#pragma once

#include <optional>
#include <string_view>

#include "runtime/backend.h"

// Reads the texts that ONNX Runtime writes.
namespace onnxvet::runtime::ort {

// Finds the node, call and status in an error message, and leaves out its source paths and C++ signatures.
Failure parse_failure(Failure::Kind kind, std::string_view message);

// From the refusal of a model whose IR version is too new.
std::optional<int64_t> newest_ir_version(std::string_view message);

// Each node's median milliseconds, from a profile's trace.
std::vector<std::pair<std::string, double>> parse_profile(std::string_view trace);

}  // namespace onnxvet::runtime::ort
