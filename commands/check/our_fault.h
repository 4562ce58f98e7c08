#pragma once

#include "commands/common/problem.h"
#include "target/spec.h"

namespace onnxvet::commands {

// Why it says nothing against the model that the reference refused some inputs, if so. `model` is inlined and inferred.
std::optional<std::string> why_not_the_models_fault(const Problem& refusal, const ir::Model& model,
                                                    bool ran_other_cases, const target::Spec& target);

}  // namespace onnxvet::commands
