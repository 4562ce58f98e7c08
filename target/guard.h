#pragma once

#include "ir/graph.h"
#include "target/condition.h"

namespace onnxvet::target {

// Whether `condition` is about an empty tensor, and an If around `node` skips it in just that case.
bool is_guarded_against(const ir::Node& node, const Condition& condition);

}  // namespace onnxvet::target
