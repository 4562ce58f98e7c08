#pragma once

#include <string>
#include <vector>

#include "passes/common/checked.h"

namespace onnxvet::passes {

enum class GeluForm : uint8_t { Exact, Tanh };

// The ways in which exporters spell out the Gelu of `x`.
std::vector<std::string> gelu_patterns();
// Checks the constants of such a match.
Checked<GeluForm> read_gelu(const Match& m);

}  // namespace onnxvet::passes
