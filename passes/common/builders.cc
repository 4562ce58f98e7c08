#include "passes/common/builders.h"

#include <algorithm>

#include "ir/ops/readers.h"

namespace onnxvet::passes {
namespace {

using ir::Dim;
using ir::Ints;
using ir::Shape;

// The axes of size 1 that `longer` has beyond `shorter`, if that is all that sets them apart.
std::optional<Ints> extra_unit_axes(const Shape& shorter, const Shape& longer) {
  Ints axes;
  size_t next = 0;
  for (int64_t axis = 0; axis < std::ssize(longer); ++axis) {
    if (next < shorter.size() && shorter[next] == longer[axis]) {
      ++next;
    } else if (longer[axis] == 1) {
      axes.push_back(axis);
    } else {
      return std::nullopt;
    }
  }
  return next == shorter.size() ? std::optional(axes) : std::nullopt;
}

// In a target, 0 copies the input's size, and -1 cannot be worked out while another size is 0.
std::optional<Ints> reshape_target(const Shape& from, const Shape& to) {
  Ints target;
  bool may_be_empty = false;
  for (size_t i = 0; i < to.size(); ++i) {
    if (to[i].number().value_or(0) > 0) {
      target.push_back(*to[i].number());
    } else if (i < from.size() && from[i] == to[i]) {
      target.push_back(0);
      may_be_empty |= ir::bounds(to[i]).low < 1;
    } else {
      target.push_back(-1);
    }
  }
  if (std::count(target.begin(), target.end(), -1) > (may_be_empty ? 0 : 1)) return std::nullopt;
  return target;
}

std::optional<int64_t> flatten_axis(const Shape& from, const Shape& to) {
  for (int64_t axis = 0; to.size() == 2 && axis <= std::ssize(from); ++axis) {
    Shape flat = {1, 1};
    for (int64_t i = 0; i < std::ssize(from); ++i) flat[i < axis ? 0 : 1] = flat[i < axis ? 0 : 1] * from[i];
    if (flat == to) return axis;
  }
  return std::nullopt;
}

}  // namespace

Rewrite bypass_root(const Match& match, const Value* value) {
  return match.patch().replace(match.root().output(), value);
}

Inputs inputs_with(const Node& node, size_t index, const Value* input) {
  Inputs inputs(node.inputs().begin(), node.inputs().end());
  inputs.at(index) = input;
  return inputs;
}

const Value* add_cast(Patch& patch, const Value* value, ir::DType type) {
  return value->dtype() == type ? value : patch.add("Cast", {value}, {{"to", static_cast<int64_t>(type)}});
}

const Value* add_slice(Patch& patch, int64_t opset, const Value* data, const std::vector<ir::SliceAxis>& slices) {
  Ints starts;
  Ints ends;
  Ints axes;
  Ints steps;
  for (const ir::SliceAxis& slice : slices) {
    starts.push_back(slice.start);
    ends.push_back(slice.end);
    axes.push_back(slice.axis);
    steps.push_back(slice.step);
  }
  if (opset < 10) return patch.add("Slice", {data}, {{"starts", starts}, {"ends", ends}, {"axes", axes}});
  const Value* strides = steps == Ints(steps.size(), 1) ? nullptr : patch.ints(steps);
  return patch.add("Slice", {data, patch.ints(starts), patch.ints(ends), patch.ints(axes), strides});
}

const Node& add_split(Patch& patch, int64_t opset, const Value* data, int64_t axis, const Ints& sizes) {
  if (opset < 13) return patch.add_node("Split", {data}, {{"axis", axis}, {"split", sizes}}, sizes.size());
  return patch.add_node("Split", {data, patch.ints(sizes)}, {{"axis", axis}}, sizes.size());
}

const Value* add_clip(Patch& patch, int64_t opset, const Value* data, const ir::Clamp& bounds) {
  if (opset >= 11) {
    const auto input = [&](std::optional<double> bound) {
      return bound ? patch.scalar(data->dtype(), *bound) : nullptr;
    };
    return patch.add("Clip", {data, input(bounds.low), input(bounds.high)});
  }
  ir::Attributes attributes;
  if (bounds.low) attributes.push_back({"min", static_cast<float>(*bounds.low)});
  if (bounds.high) attributes.push_back({"max", static_cast<float>(*bounds.high)});
  return patch.add("Clip", {data}, attributes);
}

// Tries the operators in the order of how little they need to know: Unsqueeze and Squeeze name no size at all.
std::optional<View> plan_view(const Shape& from, const Shape& to, int64_t opset) {
  if (from == to) return View{};
  if (const auto axes = extra_unit_axes(from, to)) return View{"Unsqueeze", *axes};
  if (const auto axes = extra_unit_axes(to, from)) return View{"Squeeze", *axes};
  if (const auto target = reshape_target(from, to); target && opset >= 5) return View{"Reshape", *target};
  if (const auto target = ir::numbers(to); target && opset >= 14) return View{"Reshape", *target, true};
  if (const auto axis = flatten_axis(from, to); axis && opset >= 9) return View{"Flatten", {*axis}};
  return std::nullopt;
}

const Value* add_view(Patch& patch, const Value* data, const View& view) {
  if (view.op.empty()) return data;
  if (view.op == "Flatten") return patch.add("Flatten", {data}, {{"axis", view.parameter[0]}});
  if (view.op != "Reshape") return patch.add_with_axes(view.op, data, view.parameter);
  ir::Attributes attributes;
  if (view.allows_zero) attributes.push_back({"allowzero", int64_t{1}});
  return patch.add("Reshape", {data, patch.ints(view.parameter)}, attributes);
}

}  // namespace onnxvet::passes
