#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "ir/ops/readers.h"
#include "passes/engine/rule.h"

// Adds operators to a patch as the opset spells them.
namespace onnxvet::passes {

// The patch that gives the readers of the root's first output `value` instead.
Rewrite bypass_root(const Match& match, const Value* value);
// The inputs of `node`, with one exchanged.
Inputs inputs_with(const Node& node, size_t index, const Value* input);

// `value` itself, if it has that type.
const Value* add_cast(Patch& patch, const Value* value, ir::DType type);
// Below opset 10 every step must be 1.
const Value* add_slice(Patch& patch, int64_t opset, const Value* data, const std::vector<ir::SliceAxis>& slices);
const Node& add_split(Patch& patch, int64_t opset, const Value* data, int64_t axis, const ir::Ints& sizes);
const Value* add_clip(Patch& patch, int64_t opset, const Value* data, const ir::Clamp& bounds);

// One node with constant parameters that changes a shape and moves nothing.
struct View {
  std::string_view op;  // empty where the shape stays
  ir::Ints parameter;   // the axes, the axis or the target
  bool allows_zero = false;
};
// The two shapes hold equally many elements. Nothing if no such node is right at every size, zero included.
std::optional<View> plan_view(const ir::Shape& from, const ir::Shape& to, int64_t opset);
const Value* add_view(Patch& patch, const Value* data, const View& view);

}  // namespace onnxvet::passes
