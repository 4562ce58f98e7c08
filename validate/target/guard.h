#pragma once

#include "ir/graph.h"
#include "validate/target/condition.h"

namespace onnxvet::validate {

// Whether `condition` is about an empty tensor, and an If around `node` skips it in just that case.
bool is_guarded_against(const ir::Node& node, const Condition& condition);

}  // namespace onnxvet::validate
