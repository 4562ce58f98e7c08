#pragma once

#include <initializer_list>
#include <string_view>

#include "ir/graph.h"

// Which nodes a rule must leave whole.
namespace onnxvet::ir {

// Whether it is one of these standard operators.
bool is_any(const Node& node, std::initializer_list<std::string_view> ops);

// ONNX does not define it. Calls of local functions count.
bool is_custom(const Node& node);
// Each element of its one output depends only on the same element of its inputs, which broadcast.
bool is_elementwise(const Node& node);

}  // namespace onnxvet::ir
