// Equal forms, which a GPU provider takes, of nodes that it would leave to the CPU.

#include <algorithm>

#include "ir/ops/axes.h"
#include "ir/ops/readers.h"
#include "ir/ops/window.h"
#include "ir/schema/schema.h"
#include "passes/common/builders.h"
#include "passes/repair/repair.h"
#include "target/spec.h"

namespace onnxvet::passes::repair {
namespace {

using ir::DType;
using ir::Ints;

// SAME makes the output `stride` times as long as the input, so its pads do not depend on the size.
std::optional<Ints> pads_of_transposed(const Node& node, const ir::Window& window) {
  if (!window.is_same()) return window.pads;
  const Ints added = node.ints_or("output_padding", Ints(window.axes, 0));
  Ints pads(2 * window.axes);
  for (size_t axis = 0; axis < window.axes; ++axis) {
    const int64_t total = axis < added.size() ? window.extent(axis) + added[axis] - window.strides[axis] : -1;
    if (total < 0) return std::nullopt;
    pads[axis] = window.auto_pad == ir::AutoPad::SameUpper ? total / 2 : total - (total / 2);
    pads[window.axes + axis] = total - pads[axis];
  }
  return pads;
}

// The pads of a ConvTranspose only crop its output.
Rewrite crop_after_transposed(const Match& match) {
  const Node& node = match.root();
  const ir::Window window = ir::read_window(node);
  if (node.find_attribute("output_shape") || window.kernel.empty() || !window.is_well_formed())
    return decline_aloud("it has an output_shape, or its kernel is not known");
  std::optional<Ints> pads = pads_of_transposed(node, window);
  if (!pads) return decline_aloud("its SAME padding is negative");
  std::vector<ir::SliceAxis> crops;
  for (size_t axis = 0; axis < window.axes; ++axis) {
    int64_t& before = (*pads)[axis];
    int64_t& after = (*pads)[window.axes + axis];
    const int64_t both = std::min(before, after);
    if (before != after)
      crops.push_back({static_cast<int64_t>(axis) + 2, before - both, after > both ? both - after : INT64_MAX});
    before = after = both;
  }
  Patch patch = match.patch();
  const Value* whole =
      patch.add_like(node, inputs_of(node), {{"pads", *pads}, ir::auto_pad_attribute(ir::AutoPad::NotSet)}).output();
  return patch.replace(node.output(), crops.empty() ? whole : add_slice(patch, match.opset(), whole, crops));
}

// The last extreme is the first of the reversed axis.
Rewrite first_of_reversed(const Match& match) {
  const Node& node = match.root();
  const std::optional<int64_t> axis = ir::read_axis(node, 0);
  const std::optional<int64_t> size = axis ? ir::fixed_size(*node.input(0), *axis) : std::nullopt;
  if (node.int_or("select_last_index", 0) == 0) return decline("it takes the first index");
  if (!size) return decline_aloud("the size of its axis is not fixed");
  Patch patch = match.patch();
  const Value* reversed = add_slice(patch, match.opset(), node.input(0), {{*axis, -1, INT64_MIN, -1}});
  const Value* first = patch.add_like(node, {reversed}, {{"select_last_index", int64_t{0}}}).output();
  return patch.replace(node.output(),
                       patch.add("Sub", {patch.scalar(DType::Int64, static_cast<double>(*size - 1)), first}));
}

// Those that hold every value of `type`, the smallest first.
std::vector<DType> wider_than(DType type) {
  if (type == DType::Float16 || type == DType::BFloat16) return {DType::Float32};
  if (!ir::is_integer(type) && type != DType::Bool) return {};
  if (ir::bits_of(type) <= 16) return {DType::Int32, DType::Float32, DType::Int64};
  return ir::bits_of(type) == 32 ? std::vector{DType::Int64, DType::Float64} : std::vector<DType>();
}

// For operators that only compare, select or move their data.
Rewrite in_wider_type(const Match& match) {
  const Node& node = match.root();
  const ir::OperatorSchema* schema = ir::find_schema(node.op, match.opset());
  const size_t data = node.is("Where") ? 1 : 0;
  if (!schema || !node.input(data)) return decline("it is malformed");
  const ir::FormalParameter& formal = *schema->input(data);
  const auto is_data = [&](const ir::FormalParameter* other) {
    return other && other->type_variable == formal.type_variable;
  };
  const DType narrow = node.input(data)->dtype();
  for (const DType wide : wider_than(narrow)) {
    std::vector<DType> types(node.inputs().size());
    for (size_t i = 0; i < types.size(); ++i) types[i] = is_data(schema->input(i)) ? wide : DType::Undefined;
    if (!formal.takes(ir::Kind::Tensor, wide) || !match.target().has_kernel(node.op, match.opset(), types)) continue;
    Patch patch = match.patch();
    Inputs inputs = inputs_of(node);
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (inputs[i] && types[i] == wide) inputs[i] = add_cast(patch, inputs[i], wide);
    }
    const Node& widened = patch.add_like(node, inputs);
    for (const Value* old : node.outputs()) {
      if (!old || !old->is_used()) continue;
      const Value* result = widened.output(old->index());
      patch.replace(old, is_data(schema->output(old->index())) ? add_cast(patch, result, narrow) : result);
    }
    return patch;
  }
  return decline("no type that holds all its values has a kernel");
}

Rewrite write_out(const Match& match) {
  const Node& node = match.root();
  const Value* x = node.input(0);
  Patch patch = match.patch();
  if (node.is("Tan"))
    return patch.replace(node.output(), patch.add("Div", {patch.add("Sin", {x}), patch.add("Cos", {x})}));
  if (node.is("Mean")) {
    const Value* count = patch.scalar(x->dtype(), static_cast<double>(node.inputs().size()));
    return patch.replace(node.output(), patch.add("Div", {patch.add("Sum", inputs_of(node)), count}));
  }
  const int64_t p = node.int_or("p", 2);
  if ((p != 1 && p != 2) || x->rank().value_or(0) < 3)
    return decline_aloud("its p is not 1 or 2, or its rank is not known");
  Ints axes;
  for (int64_t axis = 2; axis < x->rank(); ++axis) axes.push_back(axis);
  return patch.replace(node.output(), patch.add_with_axes(p == 1 ? "ReduceL1" : "ReduceL2", x, axes));
}

}  // namespace

void add_placement_repairs(Repairs& repairs) {
  const std::vector<std::string> on_cpu{target::kRunsOnCpu};
  repairs.push_back({"convtranspose-crop",
                     "Write the uneven pads of a ConvTranspose as a Slice, which keeps it on the GPU", "ConvTranspose",
                     on_cpu, crop_after_transposed});
  repairs.push_back({"last-index", "Find the last extreme as the first of the reversed axis, which runs on the GPU",
                     "ArgMax|ArgMin", on_cpu, first_of_reversed});
  repairs.push_back({"wider-type", "Compare, select or move data in a wider type that has a GPU kernel",
                     "ArgMax|ArgMin|Clip|Equal|Greater|GreaterOrEqual|Less|LessOrEqual|Max|Min|NonZero|Pad|ReduceMax|"
                     "ReduceMin|Relu|Tile|TopK|Trilu|Where",
                     on_cpu, in_wider_type});
  repairs.push_back({"gpu-formula", "Write Tan, Mean or GlobalLpPool with operators that run on the GPU",
                     "GlobalLpPool|Mean|Tan", on_cpu, write_out, true});
}

}  // namespace onnxvet::passes::repair
