#pragma once

#include "commands/common/problem.h"
#include "onnxvet/options.h"

namespace onnxvet::commands {

// Everything that is wrong with a model as far as can be told without running it: what ONNX's checker or the release
// refuses, shape contradictions and the target's constraints, at the declared shapes and at `options.run.test_shapes`.
// Errors come first. It works on a copy, which it inlines and infers.
Problems predict_problems(const ir::Model& model, const CheckOptions& options);

// Notes for a user who has not said which release is meant.
Problems predict_for_older_releases(const ir::Model& model, const CheckOptions& options);

// Each call gets a body of its own, and so facts of its own.
ir::Model inlined_copy(const ir::Model& model);

inline constexpr const char* kInlineRules = "inline/*";

}  // namespace onnxvet::commands
