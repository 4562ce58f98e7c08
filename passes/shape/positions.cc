// Tensors of positions, as attention masks and position embeddings are made from.
#include <algorithm>

#include "ir/ops/axes.h"
#include "ir/ops/readers.h"
#include "ir/ops/traits.h"
#include "passes/common/builders.h"
#include "passes/common/guards.h"
#include "passes/shape/cone.h"
#include "passes/shape/ramp.h"
#include "passes/shape/rules.h"
#include "passes/shape/size_builder.h"

namespace onnxvet::passes::shape {
namespace {

using ir::Shape;

// Whether a - b >= margin at every position.
// A ramp is linear, so the least difference lies in a corner: at the end of each axis along which it falls.
bool always_exceeds(const Ramp& a, const Ramp& b, const Shape& shape, int64_t margin) {
  Dim least = a.offset - b.offset;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const Dim step = a.steps[axis] - b.steps[axis];
    if (ir::provably_nonnegative(step)) continue;
    if (!ir::provably_at_most(step, 0)) return false;
    least = least + (step * (shape[axis] - 1));
  }
  return ir::provably_at_most(margin, least);
}

std::optional<bool> decide(const Node& node, Ramp a, Ramp b, const Shape& shape) {
  if (ir::is_any(node, "Less|LessOrEqual")) std::swap(a, b);
  if (node.is("Equal")) {
    return always_exceeds(a, b, shape, 1) || always_exceeds(b, a, shape, 1) ? std::optional(false) : std::nullopt;
  }
  const int64_t margin = node.op.ends_with("OrEqual") ? 0 : 1;
  if (always_exceeds(a, b, shape, margin)) return true;
  return always_exceeds(b, a, shape, 1 - margin) ? std::optional(false) : std::nullopt;
}

// Range(0, n) >= 0  ->  Expand(true, [n])
Rewrite decide_comparison(const Match& match) {
  const Node& node = match.root();
  const Shape* shape = node.output()->shape();
  const auto a = shape && match.opset() >= 8 ? ramp_of(*match.value("a"), *shape) : std::nullopt;
  const auto b = a ? ramp_of(*match.value("b"), *shape) : std::nullopt;
  if (!b) return decline("it compares no positions");
  const std::optional<bool> outcome = decide(node, *a, *b, *shape);
  if (!outcome) return decline("the outcome depends on the position");
  Patch patch = match.patch();
  const Value* target = SizeBuilder(match.context(), patch, {}).list(*shape);
  if (!target) return decline("its shape cannot be read");
  return patch.replace(node.output(), patch.add("Expand", {patch.scalar(ir::DType::Bool, *outcome ? 1 : 0), target}));
}

// The positions first, first + 1, ... of an axis.
struct Stretch {
  size_t axis;
  Dim first;
  Dim count;
};
using Block = std::vector<Stretch>;

// The block that coordinates for the axes from `first_axis` on walk through in row-major order.
// Each coordinate must stand still, or rise by 1 along the next axis of the indices and along no other.
std::optional<Block> block_of(const std::vector<Ramp>& coordinates, const Shape& index_shape, size_t first_axis) {
  Block block;
  size_t next = 0;
  for (const Ramp& coordinate : coordinates) {
    if (!ir::provably_nonnegative(coordinate.offset)) return std::nullopt;
    Stretch& stretch = block.emplace_back(first_axis + block.size(), coordinate.offset, 1);
    while (next < index_shape.size() && index_shape[next] == 1) ++next;
    Dims walking(index_shape.size());
    if (coordinate.steps == walking) continue;
    if (next == index_shape.size()) return std::nullopt;
    walking[next] = 1;
    if (coordinate.steps != walking) return std::nullopt;
    stretch.count = index_shape[next++];
  }
  return ir::product(std::span(index_shape).subspan(next)) == 1 ? std::optional(block) : std::nullopt;
}

// Drops the stretches that take a whole axis, and gives the block's shape.
Shape trim(Block& block, Shape shape) {
  std::erase_if(block, [&](const Stretch& part) { return part.first == 0 && part.count == shape[part.axis]; });
  for (const Stretch& part : block) shape[part.axis] = part.count;
  return shape;
}

// The original fails where an index is out of range. A block with no elements has no index to fail on.
bool is_known_to_fit(const Block& block, const Shape& shape) {
  const auto is_filled = [](const Stretch& part) { return ir::provably_positive(part.count); };
  const auto lies_within = [&](const Stretch& part) {
    return ir::provably_at_most(part.first + part.count, shape[part.axis]);
  };
  return block.size() == 1 || std::all_of(block.begin(), block.end(), is_filled) ||
         std::all_of(block.begin(), block.end(), lies_within);
}

Rewrite take_block(const Match& match, const Value* data, std::optional<Block> block) {
  const Shape* result = match.root().output()->shape();
  if (!block || !result) return decline("the indices walk through no block");
  if (match.opset() < 10) return decline("the opset has no Slice with computed bounds");
  if (!is_known_to_fit(*block, *data->shape())) return decline("the block may be empty and too large");
  auto view = plan_view(trim(*block, *data->shape()), *result, match.opset());
  if (!view) return decline("no single node gives the block this shape");
  Patch patch = match.patch();
  // A table gets its new leading axes for nothing.
  size_t added = 0;
  if (view->op == "Unsqueeze" && data->constant() && data->sole_user() &&
      view->parameter == ir::first_numbers(std::ssize(view->parameter))) {
    added = view->parameter.size();
    ir::Ints dims = data->constant()->dims();
    dims.insert(dims.begin(), added, 1);
    data = patch.constant(data->constant()->reshaped(dims));
    view = View{};
  }
  if (!block->empty()) {
    Dims starts;
    Dims ends;
    ir::Ints axes;
    for (const Stretch& part : *block) {
      starts.push_back(part.first);
      ends.push_back(part.first + part.count);
      axes.push_back(static_cast<int64_t>(part.axis + added));
    }
    SizeBuilder builder(match.context(), patch, {data});
    const Inputs inputs = {data, builder.list(starts), builder.list(ends), patch.ints(axes)};
    if (!inputs[1] || !inputs[2]) return decline("the block's bounds cannot be read");
    data = patch.add("Slice", inputs);
  }
  patch.replace(match.root().output(), add_view(patch, data, *view));
  // At no cost it still pays: the positions lose a reader, and copying a block beats gathering it.
  if (nodes_saved_by(patch) >= 0) return patch;
  return decline("a Slice would take more nodes");
}

// Indices row * width + column into a flattened matrix, as rows and columns.
Rewrite gather_from_flattened(const Match& match, const Ramp& ramp, const Shape& index_shape) {
  const Value* flat = match.value("data");
  const Node* flattening = flat->producer();
  const Value* data = flattening && ir::is_any(*flattening, "Flatten|Reshape") ? flattening->input(0) : nullptr;
  if (!data || data->rank() < 2 || (*flat->shape())[0] != (*data->shape())[0] * (*data->shape())[1]) {
    return decline("the indices walk through no block");
  }
  const Dim& width = (*data->shape())[1];
  Ramp row = {0, Dims(index_shape.size())};
  Ramp column = {ramp.offset, ramp.steps};
  for (size_t axis = 0; axis < index_shape.size(); ++axis) {
    if (ramp.steps[axis] != width) continue;
    row.steps[axis] = 1;
    column.steps[axis] = 0;
  }
  std::optional<Block> block = block_of({row, column}, index_shape, 0);
  // In the last row, a column past the end would be out of range.
  const bool has_last_row = block && block->front().count == (*data->shape())[0];
  if (block && !has_last_row && !ir::provably_at_most(block->back().first + block->back().count, width)) {
    return decline("a column may lie past the end of its row");
  }
  return take_block(match, data, std::move(block));
}

// Gather(table, Range(first, first + n))  ->  table[first : first + n]
Rewrite gather_as_slice(const Match& match) {
  const Value* data = match.value("data");
  const Value* indices = match.value("indices");
  const auto axis = ir::read_axis(match.root(), 0);
  if (!data->shape() || !indices->shape() || !axis) return decline("a shape is unknown");
  if (ir::numbers(*indices->shape())) return decline("the number of indices is fixed");
  const auto ramp = ramp_of(*indices, *indices->shape());
  if (!ramp) return decline("the indices are no positions");
  std::optional<Block> block = block_of({*ramp}, *indices->shape(), *axis);
  if (!block && *axis == 0) return gather_from_flattened(match, *ramp, *indices->shape());
  return take_block(match, data, std::move(block));
}

Rewrite gather_nd_as_slice(const Match& match) {
  const Value* data = match.value("data");
  const Node& stack = match.node("stack");
  if (!data->shape() || !stack.output()->shape() || match.root().int_or("batch_dims", 0) != 0) {
    return decline("a shape is unknown, or it has batch axes");
  }
  Shape index_shape = *stack.output()->shape();
  if (ir::read_axis(stack, 0) != std::ssize(index_shape) - 1 || index_shape.back() != std::ssize(stack.inputs()) ||
      stack.inputs().size() > data->shape()->size()) {
    return decline("the indices are not stacked from one tensor for each axis");
  }
  index_shape.back() = 1;
  std::vector<Ramp> coordinates;
  for (const Value* input : stack.inputs()) {
    const auto ramp = input && input->facts.shape == index_shape ? ramp_of(*input, index_shape) : std::nullopt;
    if (!ramp) return decline("the indices are no positions");
    coordinates.push_back(*ramp);
  }
  return take_block(match, data, block_of(coordinates, index_shape, 0));
}

Rewrite gather_block(const Match& match) {
  return match.has("stack") ? gather_nd_as_slice(match) : gather_as_slice(match);
}

}  // namespace

void add_position_rules(Rules& rules) {
  rules.push_back({.name = "shape/decided-comparison",
                   .summary = "Replaces a comparison of positions that has one outcome everywhere",
                   .patterns = {ir::operators_with(ir::Trait::Comparison) + "(a, b)"},
                   .rewrite = decide_comparison});
  rules.push_back({.name = "shape/gather-block",
                   .summary = "Turns a Gather or a GatherND of consecutive positions into a Slice",
                   .patterns = {"Gather(data, indices)", "GatherND(data, &stack:Concat(...))"},
                   .rewrite = unless_quantized(gather_block)});
}

}  // namespace onnxvet::passes::shape
