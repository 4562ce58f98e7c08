// Operands that are computed from sizes, where constants, or fewer sizes, say the same.
#include "ir/ops/operands.h"

#include <algorithm>

#include "ir/infer/slicing.h"
#include "ir/ops/axes.h"
#include "ir/ops/quantization.h"
#include "ir/symbolic/algebra.h"
#include "passes/common/builders.h"
#include "passes/shape/cone.h"
#include "passes/shape/rules.h"
#include "passes/shape/size_builder.h"

namespace onnxvet::passes::shape {
namespace {

using ir::Shape;

// The root, with one operand built anew from `entries`.
Rewrite restate_operand(const Match& match, size_t index, const Dims& entries) {
  const Node& node = match.root();
  const Value* old = node.input(index);
  if (old->facts.elements == entries) return decline("each computed entry is needed");
  Patch patch = match.patch();
  const Value* operand = SizeBuilder(match.context(), patch, inputs_with(node, index, nullptr)).list(entries);
  if (operand && old->dtype() == ir::DType::Int32 && operand->constant()) {
    operand = patch.constant(ir::Tensor::from_ints(old->dtype(), {std::ssize(entries)}, *ir::numbers(entries)));
  }
  if (!operand || operand->dtype() != old->dtype()) return decline("the remaining sizes cannot be read");
  patch.replace(node, patch.add_like(node, inputs_with(node, index, operand)));
  if (operand->constant() || nodes_saved_by(patch) > 0) return patch;
  return decline("another operand would take no fewer nodes");
}

// Puts numbers, 0 and one -1 in place of the entries that need not be computed.
Dims plainer_target(const Node& reshape) {
  const Shape& shape = *reshape.output()->shape();
  const Shape* input = reshape.input(0)->shape();
  const bool zero_copies = reshape.int_or("allowzero", 0) == 0;
  Dims target = *reshape.input(1)->facts.elements;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis].number().value_or(0) > 0) {
      target[axis] = shape[axis];
    } else if (zero_copies && input && axis < input->size() && (*input)[axis] == shape[axis]) {
      target[axis] = 0;
    }
  }
  if (!std::all_of(target.begin(), target.end(), ir::provably_nonnegative)) return target;
  for (size_t axis = shape.size(); axis-- > 0;) {
    Shape others = shape;
    others[axis] = 1;
    if (target[axis].is_number() || !ir::provably_positive(ir::product(others))) continue;
    target[axis] = -1;
    break;
  }
  return target;
}

// Reshape(x, [Shape(x)[0], 12, 64])  ->  Reshape(x, [0, 12, 64])
Rewrite reshape_target(const Match& match) {
  const Node& node = match.root();
  const Value* x = match.value("x");
  const Value* target = match.value("target");
  const Shape* shape = node.output()->shape();
  if (target->constant()) return decline("the target is constant");
  if (!shape) return decline("the rank is unknown");
  const auto view = x->shape() ? plan_view(*x->shape(), *shape, match.opset()) : std::nullopt;
  if (view && (view->op == "Reshape" || !ir::is_wrapped_by_quantization(node))) {
    Patch patch = match.patch();
    return patch.replace(node.output(), add_view(patch, x, *view));
  }
  if (!target->facts.elements || target->facts.elements->size() != shape->size()) {
    return decline("the target is unknown");
  }
  return restate_operand(match, 1, plainer_target(node));
}

// An entry that the input has already may as well be 1.
Rewrite expand_target(const Match& match) {
  const Shape* input = match.value("x")->shape();
  const Shape* output = match.root().output()->shape();
  const Value* target = match.value("target");
  if (target->constant()) return decline("the target is constant");
  if (!input || !output || !target->facts.elements) return decline("a shape is unknown");
  Dims entries = *target->facts.elements;
  for (size_t back = 1; back <= std::min({entries.size(), input->size(), output->size()}); ++back) {
    if ((*input)[input->size() - back] == (*output)[output->size() - back]) entries[entries.size() - back] = 1;
  }
  if (!ir::numbers(entries) && input->size() >= entries.size()) {
    entries.erase(entries.begin(), std::find_if(entries.begin(), entries.end(), [](const Dim& d) { return d != 1; }));
  }
  return restate_operand(match, 1, entries);
}

// What may stand for a bound of a slice: the end of the axis, a distance from it, or the bound before it was clamped.
std::optional<Dim> plainer_bound(const Dim& bound, const Dim& size, int64_t largest) {
  if (ir::provably_at_most(size, bound)) return largest;
  const ir::AtomRef* atom = ir::as_atom(bound);
  if (atom && (*atom)->kind == ir::Atom::Kind::Minimum && (*atom)->arguments.size() == 2) {
    const Dims& both = (*atom)->arguments;
    if (both[0] == size || both[1] == size) return both[both[0] == size ? 1 : 0];
  }
  const std::optional<int64_t> distance = (bound - size).number();
  return distance && *distance > INT32_MIN ? std::optional<Dim>(*distance) : std::nullopt;
}

// x[0 : Shape(x)[0] - 1]  ->  x[0 : -1]
// Each computed bound is tried in a plainer form, which stays if the positions taken are provably the same.
Rewrite slice_bounds(const Match& match) {
  const Node& node = match.root();
  const Shape* shape = match.value("x")->shape();
  const std::optional<Dims>& starts = match.value("starts")->facts.elements;
  const std::optional<Dims>& ends = match.value("ends")->facts.elements;
  if (!shape || !starts || !ends || starts->size() != ends->size()) return decline("its bounds are unknown");
  if (ir::numbers(*starts) && ir::numbers(*ends)) return decline("its bounds are fixed");
  const auto axes =
      node.input(ir::Slice::kAxes) ? node.ints_from("axes", ir::Slice::kAxes) : ir::first_numbers(std::ssize(*starts));
  const auto steps =
      node.input(ir::Slice::kSteps) ? node.ints_from("steps", ir::Slice::kSteps) : ir::Ints(starts->size(), 1);
  if (!axes || !steps || axes->size() != starts->size() || steps->size() != starts->size()) {
    return decline("its axes or steps are unknown");
  }
  const int64_t largest = match.value("ends")->dtype() == ir::DType::Int32 ? INT32_MAX : INT64_MAX;
  std::array<Dims, 2> bounds = {*starts, *ends};
  for (size_t i = 0; i < axes->size(); ++i) {
    const auto axis = ir::normalize_axis((*axes)[i], std::ssize(*shape));
    if (!axis || (*steps)[i] <= 0) continue;
    const Dim& size = (*shape)[*axis];
    const auto span = [&] { return ir::slice_span(size, bounds[0][i], bounds[1][i], (*steps)[i]); };
    const std::optional<ir::Span> taken = span();
    if (!taken) continue;
    for (Dims& side : bounds) {
      const std::optional<Dim> plainer = side[i].is_number() ? std::nullopt : plainer_bound(side[i], size, largest);
      if (!plainer) continue;
      const Dim computed = std::exchange(side[i], *plainer);
      const std::optional<ir::Span> now = span();
      if (!now || now->first != taken->first || now->count != taken->count) side[i] = computed;
    }
  }
  Rewrite rewrite = restate_operand(match, ir::Slice::kStarts, bounds[0]);
  if (rewrite.patch()) return rewrite;
  return restate_operand(match, ir::Slice::kEnds, bounds[1]);
}

// Resize(x, sizes = [n, c, 2*h, 2*w])  ->  Resize(x, scales = [1, 1, 2, 2])
// Only whole factors: from a fraction, the sizes round down and the scale that they stand for is another.
Rewrite resize_scales(const Match& match) {
  constexpr int64_t kLargestFactor = 64;
  const Node& node = match.root();
  const Value* sizes = node.input(ir::Resize::kSizes);
  const Shape* shape = match.value("x")->shape();
  if (!sizes || sizes->constant() || !sizes->facts.elements || !shape) return decline("it has no computed sizes");
  if (node.string_or("keep_aspect_ratio_policy", "stretch") != "stretch" ||
      node.string_or("coordinate_transformation_mode", "") == "tf_crop_and_resize")
    return decline("its sizes do more than to scale");
  const ir::Ints axes = node.ints_or("axes", ir::first_numbers(std::ssize(*shape)));
  if (axes.size() != sizes->facts.elements->size()) return decline("the sizes do not fit the axes");
  std::vector<float> scales;
  for (const ir::Dim& size : *sizes->facts.elements) {
    const auto axis = ir::normalize_axis(axes[scales.size()], std::ssize(*shape));
    const auto quotient = axis ? ir::exact_quotient(size, (*shape)[*axis]) : std::nullopt;
    const int64_t factor = quotient ? quotient->number().value_or(0) : 0;
    if (factor < 1 || factor > kLargestFactor) return decline("a size is no whole multiple of the input's");
    scales.push_back(static_cast<float>(factor));
  }
  Patch patch = match.patch();
  const Value* factors = patch.constant(ir::Tensor::from_floats({std::ssize(scales)}, scales));
  return patch.replace(node, patch.add_like(node, {node.input(0), node.input(1), factors}));
}

}  // namespace

void add_operand_rules(Rules& rules) {
  rules.push_back({.name = "shape/reshape-target",
                   .summary = "Writes a computed Reshape target with numbers, 0 and -1",
                   .patterns = {"Reshape(x, target)"},
                   .rewrite = reshape_target});
  rules.push_back({.name = "shape/expand-target",
                   .summary = "Drops the sizes from a computed Expand target that the input has already",
                   .patterns = {"Expand(x, target)"},
                   .rewrite = expand_target});
  rules.push_back({.name = "shape/slice-bounds",
                   .summary = "Counts a Slice's bounds from the end of the axis, in place of computing them",
                   .patterns = {"Slice(x, starts, ends, ...)"},
                   .rewrite = slice_bounds});
  rules.push_back({.name = "shape/resize-scales",
                   .summary = "Gives a Resize constant scales, where its computed sizes are multiples of the input's",
                   .patterns = {"Resize(x, ...)"},
                   .rewrite = resize_scales});
}

}  // namespace onnxvet::passes::shape
