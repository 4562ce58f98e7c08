#pragma once

#include "ir/graph.h"

// What each operator means for a change of precision.
namespace onnxvet::passes::half {

// It reads or gives float32, and may do so in half precision instead.
bool has_half_form(const ir::Node& node, int64_t opset);
// For a node that has a half form: whether this input or output changes with it.
bool input_turns_half(const ir::Node& node, size_t index, int64_t opset);
bool output_turns_half(const ir::Node& node, size_t index, int64_t opset);

// Its results do not depend on the float type of what it reads.
bool reads_any_type(const ir::Node& node);
// An attribute sets the type of its result.
bool is_source(const ir::Node& node);
// It rounds nothing, so it may as well work in the type that its data come in.
bool is_exact(const ir::Node& node);

}  // namespace onnxvet::passes::half
