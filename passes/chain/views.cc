// Two changes of shape in a row.
#include <algorithm>

#include "ir/ops/axes.h"
#include "ir/ops/quantization.h"
#include "ir/ops/readers.h"
#include "ir/ops/traits.h"
#include "passes/chain/moves.h"
#include "passes/chain/rules.h"
#include "target/spec.h"

namespace onnxvet::passes::chain {
namespace {

using ir::Ints;

// Whether the Reshape gives the same shape when it reads `other`. Only a 0 in its target looks at the input.
bool could_read(const Node& reshape, const Value& other) {
  if (!reshape.is("Reshape") || !reshape.input(1)) return false;
  if (reshape.int_or("allowzero", 0) != 0) return true;
  auto target = reshape.input(1)->facts.elements;
  if (const auto numbers = reshape.ints_from("shape", 1)) target = ir::Shape(numbers->begin(), numbers->end());
  if (!target) return false;
  const ir::Shape* now = reshape.input(0)->shape();
  const ir::Shape* then = other.shape();
  for (size_t i = 0; i < target->size(); ++i) {
    const bool agree = now && then && i < now->size() && i < then->size() && (*now)[i] == (*then)[i];
    if (!agree && !ir::provably_different((*target)[i], 0)) return false;
  }
  return true;
}

// The axes of one Unsqueeze that does the work of two. This needs no shapes.
Ints merge_added_axes(const Ints& first, const Ints& second) {
  Ints axes = first;
  for (const int64_t added : second) {
    for (int64_t& axis : axes) axis += axis >= added && axis < INT64_MAX ? 1 : 0;
  }
  axes.insert(axes.end(), second.begin(), second.end());
  std::sort(axes.begin(), axes.end());
  return axes;
}

std::optional<View> plan_by_axes(const Node& inner, const Node& outer) {
  if (!ir::is_any(inner, "Squeeze|Unsqueeze") || !ir::is_any(outer, "Squeeze|Unsqueeze")) return std::nullopt;
  const auto first = ir::read_unit_axes(inner);
  const auto second = ir::read_unit_axes(outer);
  if (!first || !second || first->empty()) return std::nullopt;
  if (inner.op != outer.op) return first == second ? std::optional(View{}) : std::nullopt;
  if (outer.is("Unsqueeze")) return View{"Unsqueeze", merge_added_axes(*first, *second)};
  return View{"Squeeze", merge_added_axes(*second, *first)};
}

// view(view(x))  ->  view(x), planned from the two shapes, else from the axes, else as the outer Reshape alone
Rewrite merge_views(const Match& match) {
  const Node& outer = match.root();
  const Value* x = match.value("x");
  if (ir::is_wrapped_by_quantization(match.node("inner"))) return decline("quantization is left whole");
  if (match.target().load_time_fusions.include(outer)) return decline(target::kFusedAtLoad);
  std::optional<View> view;
  if (x->shape() && outer.output()->shape()) view = plan_view(*x->shape(), *outer.output()->shape(), match.opset());
  if (!view) view = plan_by_axes(match.node("inner"), outer);
  Patch patch = match.patch();
  if (view) return patch.replace(outer.output(), add_view(patch, x, *view));
  if (!could_read(outer, *x)) return decline("no single node gives this shape at every size");
  return patch.replace(outer, patch.add_like(outer, inputs_with(outer, 0, x)));
}

// view(Transpose(x))  ->  view(x), where the Transpose moves only axes of size 1
Rewrite skip_unit_transpose(const Match& match) {
  const Value* x = match.value("x");
  auto perm = ir::read_perm(match.node("inner"));
  const ir::Shape* result = match.root().output()->shape();
  if (!perm || !x->shape() || !result) return decline("a shape is unknown");
  std::erase_if(*perm, [&](int64_t axis) { return ir::fixed_size(*x, axis) == 1; });
  if (!std::is_sorted(perm->begin(), perm->end())) return decline("the Transpose moves elements");
  const auto view = plan_view(*x->shape(), *result, match.opset());
  if (!view) return decline("no single node gives this shape at every size");
  Patch patch = match.patch();
  return patch.replace(match.root().output(), add_view(patch, x, *view));
}

// A Gather's output has the axes of its indices, so a view that changes only those can change the indices.
Rewrite reshape_indices(const Match& match) {
  const Node& gather = match.node("gather");
  const ir::Shape* shape = match.root().output()->shape();
  const auto indices = shape ? indices_for_shape(gather, *shape) : std::nullopt;
  if (!indices) return decline("it changes other axes than the gathered one");
  Patch patch = match.patch();
  return patch.replace(match.root(), patch.add_like(gather, {match.value("x"), patch.constant(*indices)}));
}

// Squeeze(x[i:i+1])  ->  Gather(x, i)
// The Squeeze proves that the Slice takes one position, so neither of its bounds was clamped.
Rewrite pick_position(const Match& match) {
  const auto slices = ir::read_slice(match.node("slice"));
  if (!slices || slices->size() != 1 || ir::read_unit_axes(match.root()) != Ints{slices->front().axis}) {
    return decline("it squeezes another axis than the sliced one");
  }
  const auto [axis, start, end, step] = slices->front();
  std::optional<int64_t> position;
  if (const auto size = ir::fixed_size(*match.value("x"), axis)) {
    const ir::Positions positions = ir::positions_of(slices->front(), *size);
    if (positions.count == 1) position = positions.start;
  } else if (step == 1 && start < INT64_MAX && end == (start == -1 ? INT64_MAX : start + 1)) {
    position = start;
  }
  if (!position) return decline("the position depends on a dynamic size");
  Patch patch = match.patch();
  const Value* index = patch.constant(ir::Tensor::list({*position}).reshaped({}));
  return patch.replace(match.root().output(), patch.add("Gather", {match.value("x"), index}, {{"axis", axis}}));
}

// Gather and Expand can amount to a view. As one they merge with the views around them.
Rewrite restate_as_view(const Match& match) {
  const Node& node = match.root();
  const Value* x = match.value("x");
  if (!x->shape() || !node.output()->shape()) return decline("a shape is unknown");
  ir::Shape result = *node.output()->shape();
  if (node.is("Gather")) {
    const ir::Tensor* index = node.constant_input(1);
    const double only = index && index->count() == 1 ? index->uniform_value().value_or(1) : 1;
    const auto axis = ir::read_axis(node, 0);
    if ((only != 0.0 && only != -1.0) || !axis || ir::fixed_size(*x, *axis) != 1) return decline("it picks elements");
    // In a subgraph, the output's facts may name the same sizes by other symbols.
    result = *x->shape();
    result.insert(result.erase(result.begin() + *axis), index->dims().size(), 1);
  }
  const auto without_ones = [](ir::Shape shape) {
    std::erase(shape, ir::Dim(1));
    return shape;
  };
  const bool aligned = node.is("Gather") || (result.size() >= x->shape()->size() &&
                                             std::equal(x->shape()->rbegin(), x->shape()->rend(), result.rbegin()));
  if (!aligned || without_ones(*x->shape()) != without_ones(result)) return decline("it repeats elements");
  const auto view = plan_view(*x->shape(), result, match.opset());
  if (!view) return decline("no single node gives this shape at every size");
  Patch patch = match.patch();
  return patch.replace(node.output(), add_view(patch, x, *view));
}

}  // namespace

void add_view_rules(Rules& rules) {
  const std::string views = ir::operators_with(ir::Trait::View);
  rules.push_back({.name = "chain/reshapes",
                   .summary = "Merges two of Reshape, Flatten, Squeeze and Unsqueeze",
                   .patterns = {text("{0}(&inner:{0}(x, ...), ...)", views)},
                   .rewrite = merge_views});
  rules.push_back({.name = "chain/unit-transpose",
                   .summary = "Skips a Transpose that only moves axes of size 1 before a Reshape",
                   .phase = Phase::Fuse,
                   .patterns = {text("{}(&inner:Transpose(x), ...)", views)},
                   .rewrite = skip_unit_transpose});
  rules.push_back({.name = "chain/gather-reshape",
                   .summary = "Reshapes a Gather's constant indices in place of its output",
                   .phase = Phase::Fuse,
                   .patterns = {text("{}(gather:Gather(x, #indices), ...)", views)},
                   .rewrite = reshape_indices});
  rules.push_back({.name = "chain/slice-squeeze",
                   .summary = "Turns a Slice of one position and a Squeeze into a Gather",
                   .patterns = {"Squeeze(slice:Slice(x, ...), ...)"},
                   .rewrite = pick_position});
  rules.push_back({.name = "chain/as-reshape",
                   .summary = "Turns a Gather or an Expand that only drops or adds axes into a Squeeze or an Unsqueeze",
                   .patterns = {"Gather(x, #index)", "Expand(x, _)"},
                   .rewrite = restate_as_view});
}

}  // namespace onnxvet::passes::chain
