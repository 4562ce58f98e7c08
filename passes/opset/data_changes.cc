#include <algorithm>

#include "ir/ops/operands.h"
#include "passes/opset/adapters.h"

// Operators that shape, select or bound data.
namespace onnxvet::passes::opset {
namespace {

void constant_to_tensor(Site& site) {
  if (site.node.find_attribute("value") || !site.node.output()) return;
  if (auto tensor = known_value(*site.node.output())) site.node.attributes = {{"value", *std::move(tensor)}};
}

Value* float_like_data(Site& site, float number) {
  Value* data = site.input(0);
  if (data->dtype() != DType::Undefined) return site.scalar(data->dtype(), number);
  return site.add("CastLike", {site.scalar(DType::Float32, number), data});
}

void clip_bounds_to_inputs(Site& site) {
  if (const auto* low = site.node.attribute<float>("min"))
    site.node.set_input(ir::Clip::kMin, float_like_data(site, *low));
  if (const auto* high = site.node.attribute<float>("max"))
    site.node.set_input(ir::Clip::kMax, float_like_data(site, *high));
  site.node.attributes.clear();
}

// The input's one number, if a float attribute holds it exactly.
std::optional<float> as_attribute(const Site& site, size_t index) {
  const std::optional<Tensor> tensor = site.known(index);
  if (!tensor || tensor->count() != 1) return std::nullopt;
  const auto narrow = static_cast<float>(tensor->at(0));
  return narrow == tensor->at(0) ? std::optional(narrow) : std::nullopt;
}

void clip_bounds_to_attributes(Site& site) {
  const std::optional<float> low = as_attribute(site, ir::Clip::kMin);
  const std::optional<float> high = as_attribute(site, ir::Clip::kMax);
  const bool fits = (low || !site.node.input(ir::Clip::kMin)) && (high || !site.node.input(ir::Clip::kMax)) &&
                    !(low && high && *low > *high);
  // The old defaults are float's limits, which would clip a double.
  if (!fits || !ir::is_float(site.dtype()) || site.dtype() == DType::Float64) return expand_clip(site);
  if (low) site.node.set_attribute("min", *low);
  if (high) site.node.set_attribute("max", *high);
  site.keep_inputs(1);
}

// ONNX Runtime clips doubles only from opset 12.
void clip_without_double(Site& site) {
  if (site.input(0)->dtype() == DType::Float64) expand_clip(site);
}

void pad_to_inputs(Site& site) {
  list_to_input(site, "pads", ir::Pad::kPads);
  if (const float fill = site.node.float_or("value", 0); fill != 0)
    site.node.set_input(ir::Pad::kFill, float_like_data(site, fill));
  site.node.remove_attribute("value");
}

void pad_to_attributes(Site& site) {
  site.node.set_attribute("pads", site.required(ir::Pad::kPads, "pads").ints());
  if (site.node.input(ir::Pad::kFill) && site.node.string_or("mode", "constant") == "constant") {
    const std::optional<float> fill = as_attribute(site, ir::Pad::kFill);
    if (!fill) refuse("its fill must be a constant that a float holds exactly");
    site.node.set_attribute("value", *fill);
  }
  site.keep_inputs(1);
}

void pad_every_axis(Site& site) {
  if (site.node.input(ir::Pad::kAxes)) {
    const Ints axes = site.required(ir::Pad::kAxes, "axes").ints();
    const int64_t listed = std::ssize(axes);
    Ints places(2 * site.rank(), 2 * listed);  // of each pad in the given list, after which comes a zero
    for (int64_t i = 0; i < listed; ++i) {
      places[site.positive(axes[i])] = i;
      places[site.positive(axes[i]) + site.rank()] = i + listed;
    }
    Value* given = site.add("Concat", {site.input(ir::Pad::kPads), site.ints({0})}, {{"axis", int64_t{0}}});
    site.node.set_input(ir::Pad::kPads, site.add("Gather", {given, site.ints(places)}));
  }
  site.keep_inputs(site.node.input(ir::Pad::kFill) ? 3 : 2);
}

// Wrapping reads the positions from -before to size+after, modulo the size.
void pad_without_wrap(Site& site) {
  if (site.node.string_or("mode", "") != "wrap") return;
  const Ints pads = site.required(ir::Pad::kPads, "pads").ints();
  const Ints axes = site.node.input(ir::Pad::kAxes) ? site.required(ir::Pad::kAxes, "axes").ints() : Ints{};
  const size_t count = pads.size() / 2;
  if (site.node.input(ir::Pad::kAxes) && axes.size() != count) refuse("its pads do not fit its axes");
  Value* data = site.input(0);
  for (size_t i = 0; i < count; ++i) {
    if (pads[i] < 0 || pads[i + count] < 0) refuse("it both wraps and crops");
    if (pads[i] == 0 && pads[i + count] == 0) continue;
    const int64_t axis = axes.empty() ? static_cast<int64_t>(i) : axes[i];
    const auto number = [&](int64_t value) { return site.constant(Tensor::list({value}).reshaped({})); };
    Value* size = site.add("Squeeze", {site.size_of(data, axis), site.ints({0})});
    Value* span = site.add("Range", {number(-pads[i]), site.add("Add", {size, number(pads[i + count])}), number(1)});
    data = site.add("Gather", {data, site.add("Mod", {span, size})}, {{"axis", axis}});
  }
  site.replace({data});
}

void slice_to_inputs(Site& site) {
  list_to_input(site, "starts", ir::Slice::kStarts);
  list_to_input(site, "ends", ir::Slice::kEnds);
  list_to_input(site, "axes", ir::Slice::kAxes);
}

void split_sizes_to_input(Site& site) { list_to_input(site, "split", 1); }

void split_sizes_to_attribute(Site& site) {
  if (!site.node.input(1) || site.known(1)) {
    if (site.node.input(1)) site.node.set_attribute("split", site.required(1, "sizes").ints());
    return site.keep_inputs(1);
  }
  Value* axes = site.ints({site.node.int_or("axis", 0)});
  Value* start = site.ints({0});
  Values parts;
  for (int64_t i = 0; i < std::ssize(site.node.outputs()); ++i) {
    Value* end = site.add("Add", {start, site.slice(site.input(1), 0, i, i + 1)});
    parts.push_back(site.add("Slice", {site.input(0), start, end, axes}));
    start = end;
  }
  site.replace(parts);
}

void split_count_outputs(Site& site) {
  if (!site.node.input(1)) site.node.set_attribute("num_outputs", int64_t{std::ssize(site.node.outputs())});
}

// With num_outputs the last part may be smaller, while the older Split demands equal parts.
void split_spell_sizes(Site& site) {
  site.node.remove_attribute("num_outputs");
  const int64_t count = std::ssize(site.node.outputs());
  if (site.node.input(1) || count < 2) return;
  const int64_t axis = site.node.int_or("axis", 0);
  if (site.input(0)->shape()) {
    const ir::Dim& size = site.shape()[site.positive(axis)];
    if (floor_divide(size, count) * count == size) return;
  }
  Value* size = site.size_of(site.input(0), axis);
  Value* part = site.add("Div", {site.add("Add", {size, site.ints({count - 1})}), site.ints({count})});
  Values sizes(count - 1, part);
  sizes.push_back(site.add("Sub", {size, site.add("Mul", {part, site.ints({count - 1})})}));
  site.node.set_input(1, site.add("Concat", sizes, {{"axis", int64_t{0}}}));
}

// Whether a 0 in the target means the same as a size and as "copy the input's".
bool zeros_are_harmless(const Site& site) {
  const ir::Shape* before = site.input(0)->shape();
  const auto is_positive = [](const ir::Dim& size) { return bounds(size).low > 0; };
  if (before && std::all_of(before->begin(), before->end(), is_positive)) return true;
  const std::optional<Tensor> constant = site.known(1);
  const Ints numbers = constant ? constant->ints() : Ints{};
  const auto target = constant ? ir::Shape(numbers.begin(), numbers.end()) : site.input(1)->facts.elements;
  for (size_t i = 0; target && i < target->size(); ++i) {
    const ir::Dim& size = (*target)[i];
    if (!provably_different(size, 0) && !(before && i < before->size() && (*before)[i] == size)) return false;
  }
  return target.has_value();
}

// The data first takes a shape whose sizes are all 0 if it is empty, so that copying one of them gives 0 too.
void reshape_without_allowzero(Site& site) {
  const bool allows_zero = site.node.int_or("allowzero", 0) != 0;
  site.node.remove_attribute("allowzero");
  if (!allows_zero || zeros_are_harmless(site)) return;
  Value* count = site.add("Reshape", {site.add("Size", {site.input(0)}), site.ints({1})});
  Value* filled = site.cast(site.add("Greater", {count, site.ints({0})}), DType::Int64);
  Value* sizes = site.add("Expand", {filled, site.add("Shape", {site.input(1)})});
  Value* row = site.add("Reshape", {site.input(0), site.ints({-1})});
  site.node.set_input(0, site.add("Expand", {row, sizes}));
}

void shape_without_range(Site& site) {
  const int64_t start = site.node.int_or("start", 0);
  const int64_t end = site.node.int_or("end", INT64_MAX);
  site.node.attributes.clear();
  if (start != 0 || end != INT64_MAX) site.replace({site.slice(site.add("Shape", {site.input(0)}), 0, start, end)});
}

void topk_count_to_input(Site& site) {
  site.node.set_input(1, site.ints({site.node.int_or("k", 0)}));
  site.node.remove_attribute("k");
}

void topk_largest_only(Site& site) {
  const bool largest = site.node.int_or("largest", 1) != 0;
  site.node.remove_attribute("largest");
  site.node.remove_attribute("sorted");
  if (const int64_t axis = site.node.int_or("axis", -1); axis < -1)
    site.node.set_attribute("axis", site.positive(axis));
  if (largest) return;
  if (!ir::is_float(site.dtype())) refuse("it takes the smallest of integers");
  site.node.set_input(0, site.add("Neg", {site.input(0)}));
  site.wrap_output(0, site.dtype(), [&](Value* negated) { return site.add("Neg", {negated}); });
}

void scatter_to_elements(Site& site) { site.node.op = "ScatterElements"; }

void scatter_without_extremes(Site& site) {
  const std::string reduction = site.node.string_or("reduction", "none");
  if (reduction == "max" || reduction == "min") refuse("the reduction '{}' needs opset 18", reduction);
}

// CRD order is DCR order with the channels shuffled.
void depth_to_space_in_dcr_order(Site& site) {
  const bool is_crd = site.node.string_or("mode", "DCR") == "CRD";
  site.node.remove_attribute("mode");
  if (!is_crd) return;
  constexpr int64_t kMostChannels = 1 << 24;
  const int64_t block = site.node.int_or("blocksize", 0);
  const int64_t channels = site.shape()[site.positive(1)].number().value_or(-1);
  if (channels < 0 || channels > kMostChannels || block < 1 || block > channels || channels % (block * block) != 0) {
    refuse("the mode CRD needs a known number of channels that its blocks divide");
  }
  const int64_t kept = channels / (block * block);
  Ints order(channels);
  for (int64_t i = 0; i < channels; ++i) order[i] = ((i % kept) * block * block) + (i / kept);
  site.node.set_input(0, site.add("Gather", {site.input(0), site.ints(order)}, {{"axis", int64_t{1}}}));
}

void space_to_depth_in_dcr_order(Site& site) {
  if (site.node.string_or("mode", "DCR") != "DCR") expand(site);
}

// These attributes matter only for types that the older opset lacks, and such a type is refused anyway.
void drop_saturate(Site& site) { site.node.remove_attribute("saturate"); }
void drop_round_mode(Site& site) { site.node.remove_attribute("round_mode"); }

void range_without_stash_type(Site& site) {
  if (ir::bits_of(site.dtype()) != 16 || !ir::is_float(site.dtype())) site.node.remove_attribute("stash_type");
}

}  // namespace

void expand_clip(Site& site) {
  Value* result = site.input(0);
  if (site.node.input(ir::Clip::kMin)) result = site.add("Max", {result, site.input(ir::Clip::kMin)});
  if (site.node.input(ir::Clip::kMax)) result = site.add("Min", {result, site.input(ir::Clip::kMax)});
  site.replace({result});
}

void add_data_changes(Changes& changes) {
  changes.insert(changes.end(), {
                                    {"Slice", 10, slice_to_inputs, nullptr},
                                    {"TopK", 10, topk_count_to_input, nullptr},
                                    {"TopK", 11, nullptr, topk_largest_only},
                                    {"Clip", 11, clip_bounds_to_inputs, clip_bounds_to_attributes},
                                    {"Pad", 11, pad_to_inputs, pad_to_attributes},
                                    {"Scatter", 11, scatter_to_elements, nullptr},
                                    {"DepthToSpace", 11, nullptr, depth_to_space_in_dcr_order},
                                    {"Clip", 12, nullptr, clip_without_double},
                                    {"Constant", 12, nullptr, constant_to_tensor},
                                    {"Split", 13, split_sizes_to_input, split_sizes_to_attribute},
                                    {"Reshape", 14, nullptr, reshape_without_allowzero},
                                    {"Shape", 15, nullptr, shape_without_range},
                                    {"Pad", 18, nullptr, pad_every_axis},
                                    {"Split", 18, split_count_outputs, split_spell_sizes},
                                    {"ScatterElements|ScatterND", 18, nullptr, scatter_without_extremes},
                                    {"Pad", 19, nullptr, pad_without_wrap},
                                    {"Cast|CastLike|QuantizeLinear", 19, nullptr, drop_saturate},
                                    {"Cast|CastLike", 24, nullptr, drop_round_mode},
                                    {"Range", 27, nullptr, range_without_stash_type},
                                    {"SpaceToDepth", 28, nullptr, space_to_depth_in_dcr_order},
                                });
}

}  // namespace onnxvet::passes::opset
