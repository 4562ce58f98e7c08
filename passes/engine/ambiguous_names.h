#pragma once

#include <optional>

#include "passes/engine/driver.h"

namespace onnxvet::passes {

// A branch's initializer hides an outer value of its name. But if the other branch reads the outer value, ONNX
// Runtime gives it to both. Only the model as it stands is right under both readings.
std::optional<Declined> find_ambiguous_name(const ir::Graph& graph);

}  // namespace onnxvet::passes
