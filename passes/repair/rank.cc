// An operator on more axes than its kernel takes becomes one step for each axis, on a view of rank 3 or 4.

#include <algorithm>

#include "ir/ops/axes.h"
#include "ir/ops/operands.h"
#include "ir/ops/readers.h"
#include "ir/ops/traits.h"
#include "passes/common/builders.h"
#include "passes/common/tensor_layout.h"
#include "passes/repair/repair.h"

namespace onnxvet::passes::repair {
namespace {

// A value on its way from one shape to another. `sizes` is its shape as the original node would see it.
class Steps {
 public:
  Steps(Patch& patch, const Value* value, ir::Ints sizes) : patch_(patch), value_(value), sizes_(std::move(sizes)) {}

  const ir::Ints& sizes() const { return sizes_; }

  // The value with `axis` in the middle of three.
  const Value* around(size_t axis) { return view({count(0, axis), sizes_[axis], count(axis + 1, sizes_.size())}); }
  // `result` comes from `around(axis)`, and has `size` in the middle.
  void advance(const Value* result, size_t axis, int64_t size) {
    value_ = result;
    sizes_[axis] = size;
  }

  void move_axis_forward(size_t from, size_t to) {
    if (from == to) return;
    const Value* four = view({count(0, to), count(to, from), sizes_[from], count(from + 1, sizes_.size())});
    value_ = patch_.add("Transpose", {four}, {{"perm", ir::Ints{0, 2, 1, 3}}});
    std::rotate(&sizes_[to], &sizes_[from], &sizes_[from] + 1);
  }

  const Value* view(const ir::Ints& sizes) { return patch_.add("Reshape", {value_, patch_.ints(sizes)}); }

 private:
  int64_t count(size_t first, size_t end) const {
    return ir::element_count(std::span(sizes_).subspan(first, end - first)).value_or(1);
  }

  Patch& patch_;
  const Value* value_;
  ir::Ints sizes_;
};

// Null unless the operand's shape is fixed.
const Value* expanded(Patch& patch, const Value* operand, const ir::Ints& target, const ir::Ints& view) {
  std::optional<ir::Ints> sizes = fixed_sizes(operand);
  if (!sizes || sizes->size() > target.size()) return nullptr;
  sizes->insert(sizes->begin(), target.size() - sizes->size(), 1);
  Steps steps(patch, operand, *sizes);
  for (size_t axis = 0; axis < target.size(); ++axis) {
    if (steps.sizes()[axis] == target[axis]) continue;
    steps.advance(patch.add("Expand", {steps.around(axis), patch.ints({1, target[axis], 1})}), axis, target[axis]);
  }
  return steps.view(view);
}

Rewrite broadcast_in_steps(const Match& match) {
  const Node& node = match.root();
  const std::optional<ir::Ints> target = fixed_sizes(node.output());
  if (!target || match.opset() < 8) return decline_aloud(kNotFixed);
  Patch patch = match.patch();
  Inputs flat;
  for (const Value* operand : node.inputs()) flat.push_back(expanded(patch, operand, *target, {-1}));
  if (std::ranges::count(flat, nullptr) > 0) return decline_aloud(kNotFixed);
  return patch.replace(node.output(), patch.add("Reshape", {patch.add_like(node, flat).output(), patch.ints(*target)}));
}

// Each gives false where the node's parameters are not constant.
// A selection sort: each step brings the next axis of the result to its place, with a Transpose of rank 4.
bool transpose_in_steps(const Node& node, Steps& steps) {
  const std::optional<ir::Ints> perm = ir::read_perm(node);
  if (!perm) return false;
  ir::Ints order = ir::first_numbers(std::ssize(*perm));
  for (size_t to = 0; to < order.size(); ++to) {
    const auto found = std::ranges::find(order, (*perm)[to]);
    steps.move_axis_forward(found - order.begin(), to);
    std::rotate(&order[to], &*found, &*found + 1);
  }
  return true;
}

bool slice_in_steps(const Match& match, Patch& patch, Steps& steps, const ir::Ints& target) {
  const std::optional<std::vector<ir::SliceAxis>> slices = ir::read_slice(match.root());
  if (!slices) return false;
  for (const ir::SliceAxis& slice : *slices) {
    const Value* cut =
        add_slice(patch, match.opset(), steps.around(slice.axis), {{1, slice.start, slice.end, slice.step}});
    steps.advance(cut, slice.axis, target[slice.axis]);
  }
  return true;
}

bool pad_in_steps(const Match& match, Patch& patch, Steps& steps, const ir::Ints& target) {
  const Node& node = match.root();
  const std::optional<ir::Padding> padding = ir::read_pad(node);
  if (!padding || match.opset() < 11) return false;
  for (size_t axis = 0; axis < target.size(); ++axis) {
    if (padding->before[axis] == 0 && padding->after[axis] == 0) continue;
    const Value* pads = patch.ints({0, padding->before[axis], 0, 0, padding->after[axis], 0});
    steps.advance(patch.add_like(node, {steps.around(axis), pads, node.input(ir::Pad::kFill)}).output(), axis,
                  target[axis]);
  }
  return true;
}

bool tile_in_steps(Patch& patch, Steps& steps, const ir::Ints& target) {
  for (size_t axis = 0; axis < target.size(); ++axis) {
    const int64_t repeats = target[axis] / steps.sizes()[axis];
    if (repeats > 1)
      steps.advance(patch.add("Tile", {steps.around(axis), patch.ints({1, repeats, 1})}), axis, target[axis]);
  }
  return true;
}

bool resize_in_steps(const Match& match, Patch& patch, Steps& steps, const ir::Ints& target) {
  const Node& node = match.root();
  const ir::Tensor* scales = node.constant_input(ir::Resize::kScales);
  const bool by_scales = scales && std::cmp_equal(scales->count(), target.size());
  if (match.opset() < 13 || node.string_or("mode", "nearest") != "nearest" ||
      (!by_scales && !node.input(ir::Resize::kSizes)))
    return false;
  if (node.find_attribute("axes") || node.find_attribute("keep_aspect_ratio_policy")) return false;
  if (node.string_or("coordinate_transformation_mode", "") == "tf_crop_and_resize") return false;
  for (size_t axis = 0; axis < target.size(); ++axis) {
    const double scale = by_scales ? scales->at(static_cast<int64_t>(axis)) : 1;
    if (scale == 1 && steps.sizes()[axis] == target[axis]) continue;
    const Value* three = steps.around(axis);
    ir::Ints sizes = *fixed_sizes(three);
    sizes[1] = target[axis];
    const ir::Tensor factors = ir::Tensor::from_doubles(ir::DType::Float32, {3}, std::vector<double>{1, scale, 1});
    const Inputs inputs = by_scales ? Inputs{three, nullptr, patch.constant(factors)}
                                    : Inputs{three, nullptr, nullptr, patch.ints(sizes)};
    steps.advance(patch.add_like(node, inputs).output(), axis, target[axis]);
  }
  return true;
}

Rewrite move_in_steps(const Match& match) {
  const Node& node = match.root();
  const std::optional<ir::Ints> sizes = fixed_sizes(node.input(0));
  const std::optional<ir::Ints> target = fixed_sizes(node.output());
  if (!sizes || !target || match.opset() < 8) return decline_aloud(kNotFixed);
  Patch patch = match.patch();
  if (node.is("Expand") && sizes->size() <= target->size()) {
    return patch.replace(node.output(), expanded(patch, node.input(0), *target, *target));
  }
  Steps steps(patch, node.input(0), *sizes);
  const bool done =
      sizes->size() == target->size() && ((node.is("Transpose") && transpose_in_steps(node, steps)) ||
                                          (node.is("Slice") && slice_in_steps(match, patch, steps, *target)) ||
                                          (node.is("Pad") && pad_in_steps(match, patch, steps, *target)) ||
                                          (node.is("Tile") && tile_in_steps(patch, steps, *target)) ||
                                          (node.is("Resize") && resize_in_steps(match, patch, steps, *target)));
  if (!done) return decline_aloud(kNotFixed);
  return patch.replace(node.output(), steps.view(*target));
}

Rewrite top_k_on_three_axes(const Match& match) {
  const Node& node = match.root();
  const std::optional<ir::Ints> sizes = fixed_sizes(node.input(0));
  const std::optional<ir::Ints> target = fixed_sizes(node.output());
  const std::optional<int64_t> axis = ir::read_axis(node, -1);
  if (!sizes || !target || !axis) return decline_aloud(kNotFixed);
  Patch patch = match.patch();
  const Value* three = Steps(patch, node.input(0), *sizes).around(*axis);
  const Node& top = patch.add_like(node, inputs_with(node, 0, three), {{"axis", int64_t{1}}});
  for (size_t i = 0; i < node.outputs().size(); ++i) {
    if (!node.output(i) || !node.output(i)->is_used()) continue;
    patch.replace(node.output(i), patch.add("Reshape", {top.output(i), patch.ints(*target)}));
  }
  return patch;
}

// With the reduced axes in front, the tensor is a matrix whose rows are reduced.
Rewrite reduce_as_matrix(const Match& match) {
  const Node& node = match.root();
  const bool picks_index = ir::has_trait(node, ir::Trait::FindsExtreme);
  const std::optional<ir::Ints> sizes = fixed_sizes(node.input(0));
  const std::optional<ir::Ints> target = fixed_sizes(node.output());
  ir::Ints axes;
  if (const std::optional<int64_t> axis = ir::read_axis(node, 0); picks_index && axis) axes = {*axis};
  if (const std::optional<ir::Reduction> reduction = ir::read_reduce(node); !picks_index && reduction)
    axes = reduction->axes;
  if (!sizes || !target || axes.empty()) return decline_aloud(kNotFixed);
  Patch patch = match.patch();
  Steps steps(patch, node.input(0), *sizes);
  for (size_t to = 0; to < axes.size(); ++to) steps.move_axis_forward(axes[to], to);
  const Value* matrix = steps.view({-1, ir::element_count(*target).value_or(1)});
  const Value* row = picks_index ? patch.add_like(node, {matrix}, {{"axis", int64_t{0}}}).output()
                                 : patch.add_with_axes(node.op, matrix, {0});
  return patch.replace(node.output(), patch.add("Reshape", {row, patch.ints(*target)}));
}

// Each coordinate follows from the position in the flattened tensor.
Rewrite non_zero_on_one_axis(const Match& match) {
  const Node& node = match.root();
  const std::optional<ir::Ints> sizes = fixed_sizes(node.input(0));
  if (!sizes || match.opset() < 10) return decline_aloud(kNotFixed);
  Patch patch = match.patch();
  const auto column = [&](const ir::Ints& list) {
    return patch.constant(ir::Tensor::from_ints(ir::DType::Int64, {std::ssize(list), 1}, list));
  };
  const Value* positions = patch.add("NonZero", {patch.add("Reshape", {node.input(0), patch.ints({-1})})});
  const Value* steps = patch.add("Div", {positions, column(strides_of(*sizes))});
  return patch.replace(node.output(), patch.add("Mod", {steps, column(*sizes)}));
}

}  // namespace

void add_rank_repairs(Repairs& repairs) {
  repairs.push_back({"broadcast-rank",
                     "Expand the operands of an operator that broadcasts over too many axes, one axis at a time",
                     "Add|Sub|Mul|Div|Pow|Mod|And|Or|Xor|Equal|Greater|GreaterOrEqual|Less|LessOrEqual|PRelu|Max|Min|"
                     "Sum|Where",
                     {"broadcast-rank"},
                     broadcast_in_steps});
  repairs.push_back({"axis-by-axis",
                     "Split an operator that moves data along too many axes into one step for each axis",
                     "Expand|Pad|Resize|Slice|Tile|Transpose",
                     {"kernel-rank", "resize-rank", "slice-rank"},
                     move_in_steps});
  repairs.push_back({"reduce-rank",
                     "Reduce a tensor that has too many axes as a matrix",
                     ir::operators_with(ir::Trait::FindsExtreme) + "|" + ir::operators_with(ir::Trait::Reduction),
                     {"reduce-rank"},
                     reduce_as_matrix,
                     true});
  repairs.push_back({"nonzero-rank",
                     "Flatten the input of a NonZero that has too many axes, and compute the coordinates",
                     "NonZero",
                     {"kernel-rank"},
                     non_zero_on_one_axis});
  repairs.push_back({"topk-rank",
                     "Merge the other axes around a TopK that has too many",
                     "TopK",
                     {"kernel-rank"},
                     top_k_on_three_axes});
}

}  // namespace onnxvet::passes::repair
