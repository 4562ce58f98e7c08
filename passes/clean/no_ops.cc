// Nodes that give their input back unchanged.
#include <algorithm>

#include "ir/ops/axes.h"
#include "ir/ops/operands.h"
#include "ir/ops/randomness.h"
#include "ir/ops/readers.h"
#include "ir/ops/traits.h"
#include "ir/ops/window.h"
#include "passes/clean/rules.h"
#include "passes/common/broadcasting.h"
#include "passes/common/builders.h"
#include "passes/common/guards.h"

namespace onnxvet::passes::clean {
namespace {

using ir::Ints;

Rewrite forward(const Match& match) { return bypass_root(match, match.value("x")); }

bool keeps_shape(const Match& match) { return same_shape(*match.value("x"), *match.root().output()); }

bool all_equal(const Ints& list, int64_t number) { return list == Ints(list.size(), number); }

Rewrite identity(const Match& match) {
  const Value* x = match.value("x");
  const bool can_take_name = x->producer() && &x->graph() == &match.root().graph() && !x->is_output();
  if (match.root().output()->is_output() && !can_take_name) return decline("it gives a graph output its name");
  return forward(match);
}

Rewrite dropout(const Match& match) {
  const Node& node = match.root();
  const ir::Tensor* ratio = node.constant_input(ir::Dropout::kRatio);
  if (ir::is_random(node) && !(ratio && ratio->uniform_value() == 0.0)) return decline("it may be in training mode");
  if (node.output(ir::Dropout::Out::kMask) && node.output(ir::Dropout::Out::kMask)->is_used())
    return decline("its mask is used");
  return forward(match);
}

Rewrite cast(const Match& match) {
  const ir::DType from = match.value("x")->dtype();
  const Value* like = match.root().input(1);
  const auto to = like ? like->dtype() : static_cast<ir::DType>(match.root().int_or("to", 0));
  if (from == ir::DType::Undefined || from != to) return decline("it changes the type");
  return forward(match);
}

Rewrite cast_like(const Match& match) {
  const ir::DType to = match.value("like")->dtype();
  if (to == ir::DType::Undefined) return decline("the type is unknown");
  ir::Attributes attributes = match.root().attributes;
  attributes.push_back({"to", static_cast<int64_t>(to)});
  Patch patch = match.patch();
  return patch.replace(match.root().output(), patch.add("Cast", {match.value("x")}, attributes));
}

Rewrite unless_reshaping(const Match& match) {
  return keeps_shape(match) ? forward(match) : decline("it may change the shape");
}

Rewrite transpose(const Match& match) {
  const auto perm = ir::read_perm(match.root());
  if (!perm) return decline("its permutation is unknown");
  if (std::is_sorted(perm->begin(), perm->end())) return forward(match);
  if (!keeps_shape(match)) return decline("it moves axes");
  for (int64_t axis = 0; axis < std::ssize(*perm); ++axis) {
    if ((*perm)[axis] != axis && ir::fixed_size(*match.value("x"), axis) != 1) return decline("it moves axes");
  }
  return forward(match);
}

Rewrite slice(const Match& match) {
  const Node& node = match.root();
  const auto steps = node.ints_from("steps", ir::Slice::kSteps);
  if (!steps || std::any_of(steps->begin(), steps->end(), [](int64_t step) { return step < 1; })) {
    return decline("it may reverse an axis");
  }
  const auto slices = ir::read_slice(node);
  const auto takes_all = [](const ir::SliceAxis& range) { return range == ir::SliceAxis{range.axis, 0, INT64_MAX, 1}; };
  if (slices && std::all_of(slices->begin(), slices->end(), takes_all)) return forward(match);
  return unless_reshaping(match);
}

Rewrite pad(const Match& match) {
  const auto pads = match.root().ints_from("pads", ir::Pad::kPads);
  return pads && !pads->empty() && all_equal(*pads, 0) ? forward(match) : decline("it pads or crops");
}

Rewrite split(const Match& match) {
  return match.root().outputs().size() == 1 ? forward(match) : decline("it has several outputs");
}

Rewrite concat(const Match& match) {
  const Node& node = match.root();
  if (node.inputs().size() == 1) return forward(match);
  Inputs kept;
  for (const Value* input : node.inputs()) {
    const auto axis = input ? ir::normalize_axis(node.int_or("axis", 1), input->rank()) : std::nullopt;
    if (!axis || ir::fixed_size(*input, *axis) != 0) kept.push_back(input);
  }
  if (kept.size() == node.inputs().size()) return decline("no operand is always empty");
  if (kept.empty()) return forward(match);
  Patch patch = match.patch();
  return patch.replace(node, patch.add_like(node, kept));
}

Rewrite gather(const Match& match) {
  const ir::Tensor& indices = match.tensor("indices");
  const auto axis = ir::read_axis(match.root(), 0);
  const bool covers_axis = axis && indices.rank() == 1 && ir::fixed_size(*match.value("x"), *axis) == indices.count();
  if (!covers_axis || !ir::is_integer(indices.dtype()) || indices.ints() != ir::first_numbers(indices.count())) {
    return decline("it picks or reorders");
  }
  return forward(match);
}

Rewrite reduce(const Match& match) {
  const auto reduction = ir::read_reduce(match.root());
  if (reduction && reduction->axes.empty()) return forward(match);
  const auto is_unit = [&](int64_t axis) { return ir::fixed_size(*match.value("x"), axis) == 1; };
  if (!reduction || !std::all_of(reduction->axes.begin(), reduction->axes.end(), is_unit)) return decline("it reduces");
  if (reduction->keepdims) return forward(match);
  Patch patch = match.patch();
  return patch.replace(match.root().output(), patch.add_with_axes("Squeeze", match.value("x"), reduction->axes));
}

Rewrite pool(const Match& match) {
  const Node& node = match.root();
  const ir::Window window = ir::read_window(node);
  const bool is_unit = window.axes > 0 && all_equal(window.kernel, 1) && !window.is_strided() && !window.states_pads();
  if (!is_unit) return decline("it pools, strides or pads");
  // ONNX Runtime's MaxPool turns NaN and -infinity into the lowest finite number, which ONNX does not ask for.
  return node.outputs().size() == 1 ? forward(match) : decline("it gives indices");
}

Rewrite resize(const Match& match) {
  const Node& node = match.root();
  if (!keeps_shape(match)) return decline("it may change the shape");
  const std::string coordinates = node.string_or("coordinate_transformation_mode", "half_pixel");
  if (coordinates.starts_with("tf_")) return decline("it shifts or crops");
  if (node.string_or("keep_aspect_ratio_policy", "stretch") != "stretch") return decline("it may scale");
  if (const auto* listed = node.attribute<std::vector<float>>("scales")) {
    return *listed == std::vector<float>(listed->size(), 1) ? forward(match) : decline("it may scale");
  }
  const Value* scales = node.input(ir::place_of_scales(node, match.opset()));
  const ir::Tensor* factors = scales ? scales->constant() : nullptr;
  const bool has_sizes = node.input(ir::Resize::kSizes) && (!scales || (factors && factors->count() == 0));
  return has_sizes || (factors && factors->uniform_value() == 1.0) ? forward(match) : decline("it may scale");
}

}  // namespace

void add_no_op_rules(Rules& rules) {
  const auto add = [&](const char* name, const char* summary, const std::string& pattern, RewriteFunction rewrite) {
    rules.push_back({.name = name, .summary = summary, .patterns = {pattern}, .rewrite = std::move(rewrite)});
  };
  add("clean/identity", "Removes an Identity", "Identity(x)", identity);
  add("clean/dropout", "Removes a Dropout that is not in training mode, or whose ratio is 0", "Dropout(x, ...)",
      dropout);
  add("clean/cast", "Removes a Cast to the type that its input has", "Cast|CastLike(x, ...)", cast);
  add("clean/cast-like", "Turns a CastLike to a known type into a Cast", "CastLike(x, like)", cast_like);
  add("clean/reshape", "Removes a Reshape, Flatten, Squeeze or Unsqueeze that keeps the shape",
      ir::operators_with(ir::Trait::View) + "(x, ...)", unless_quantized(unless_reshaping));
  add("clean/expand", "Removes an Expand or a Tile that keeps the shape", "Expand|Tile(x, _)",
      unless_quantized(unless_reshaping));
  add("clean/transpose", "Removes a Transpose that moves nothing", "Transpose(x)", unless_quantized(transpose));
  add("clean/slice", "Removes a Slice that takes everything", "Slice(x, ...)", unless_quantized(slice));
  add("clean/pad", "Removes a Pad of zero width", "Pad(x, ...)", unless_quantized(pad));
  add("clean/split", "Removes a Split into one part", "Split(x, ...)", unless_quantized(split));
  add("clean/concat", "Removes a Concat's empty operands, and a Concat of one", "Concat(x, ...)",
      unless_quantized(concat));
  add("clean/gather", "Removes a Gather that takes everything in order", "Gather(x, #indices)",
      unless_quantized(gather));
  add("clean/reduce", "Removes a reduction over no axes, or over axes of size 1",
      "ReduceSum|ReduceMean|ReduceProd|ReduceMin|ReduceMax(x, ...)", unless_quantized(reduce));
  add("clean/pool", "Removes a pool whose window and stride are 1", "MaxPool|AveragePool(x)", unless_quantized(pool));
  add("clean/resize", "Removes a Resize to the same size", "Resize|Upsample(x, ...)", unless_quantized(resize));
  add("clean/one-operand", "Removes a Sum, Mean, Min or Max of one operand", "Sum|Mean|Min|Max(x)",
      unless_quantized(forward));
}

}  // namespace onnxvet::passes::clean
