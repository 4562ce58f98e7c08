#pragma once

#include <optional>
#include <string>

#include "target/ort/kernels.h"

namespace onnxvet::target {

// For a node that lacks a kernel: a sentence on the opset, the type or the later release that has one, if any does.
std::optional<std::string> way_to_a_kernel(Provider provider, Version release, const Signature& signature);

}  // namespace onnxvet::target
