#pragma once

#include "passes/half/operators.h"
#include "target/spec.h"

namespace onnxvet::passes::half {

// For a node that has a half form: why the target would run that form worse than the node, if it would.
std::optional<Reason> why_target_refuses(const target::Spec& target, const ir::Model& model, const ir::Node& node,
                                         const Forms& forms);

}  // namespace onnxvet::passes::half
