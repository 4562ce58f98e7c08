#pragma once

#include <optional>
#include <string>

#include "validate/target/constraint.h"

namespace onnxvet::validate {

// Why ONNX Runtime's CUDA provider leaves this node to the CPU provider, if it is known to.
std::optional<std::string> why_on_cpu(const Site& site);

}  // namespace onnxvet::validate
