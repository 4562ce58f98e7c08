#pragma once

#include "ir/model.h"

namespace onnxvet::commands {

// Integer constants up to this size are shapes, axes or indices, not weights.
inline constexpr int64_t kLargestSetting = 32;

// It says what an operator does, as a shape or the scales of a Resize do, so a failure may depend on its value.
bool is_setting(const ir::Value& constant);

// Leaves nothing of a model but its operators, shapes and settings: weights are generated, names are numbered, and
// metadata goes. The model has no local functions.
void anonymize(ir::Model& model);

}  // namespace onnxvet::commands
