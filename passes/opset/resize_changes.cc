#include <algorithm>
#include <cmath>

#include "ir/ops/operands.h"
#include "passes/common/tensor_layout.h"
#include "passes/opset/adapters.h"

// Upsample and Resize.
namespace onnxvet::passes::opset {
namespace {

using ir::Resize;

std::string transformation(const Node& node) { return node.string_or("coordinate_transformation_mode", "half_pixel"); }
std::string rounding(const Node& node) { return node.string_or("nearest_mode", "round_prefer_floor"); }
bool is_nearest(const Node& node) { return node.string_or("mode", "nearest") == "nearest"; }

// An empty tensor stands for an omitted input.
bool is_given(const Site& site, size_t index) {
  const Value* value = site.node.input(index);
  return value && !(value->shape() && *value->shape() == ir::Shape{0});
}

Value* add_asymmetric(Site& site, Value* data, Value* scales, const char* nearest_mode) {
  ir::Attributes attributes{{"mode", is_nearest(site.node) ? "nearest" : "linear"},
                            {"coordinate_transformation_mode", "asymmetric"}};
  if (is_nearest(site.node)) attributes.push_back({"nearest_mode", nearest_mode});
  return site.add("Resize", {data, nullptr, scales}, std::move(attributes));
}

void upsample_scales_to_input(Site& site) {
  const auto* scales = site.node.attribute<std::vector<float>>("scales");
  if (!scales) refuse("it has no scales");
  site.node.set_input(ir::Upsample::kScales, site.constant(Tensor::from_floats({std::ssize(*scales)}, *scales)));
  site.node.remove_attribute("scales");
}

void upsample_to_resize(Site& site) {
  if (site.target() > 10)
    return site.replace({add_asymmetric(site, site.input(0), site.input(ir::Upsample::kScales), "floor")});
  site.node.op = "Resize";
}

// In opset 10 the nearest pixel is found by rounding down on axes that grow, and up on axes that shrink.
void resize_spell_coordinates(Site& site) {
  const std::optional<Tensor> known = site.known(ir::Upsample::kScales);
  const std::vector<double> factors = known ? known->doubles() : std::vector<double>{};
  const bool grows = !known || std::any_of(factors.begin(), factors.end(), [](double factor) { return factor > 1; });
  const bool shrinks = !known || std::any_of(factors.begin(), factors.end(), [](double factor) { return factor < 1; });
  Value* scales = site.input(ir::Upsample::kScales);
  if (!is_nearest(site.node) || !grows || !shrinks) {
    return site.replace({add_asymmetric(site, site.input(0), scales, shrinks ? "ceil" : "floor")});
  }
  Value* one = site.scalar(DType::Float32, 1);
  Value* smaller = add_asymmetric(site, site.input(0), site.add("Min", {scales, one}), "ceil");
  site.replace({add_asymmetric(site, smaller, site.add("Max", {scales, one}), "floor")});
}

// The factor that takes one size exactly to another.
std::optional<float> exact_factor(const ir::Dim& before, const ir::Dim& after) {
  constexpr int kLargestTried = 64;
  for (int factor = 1; factor <= kLargestTried; ++factor) {
    if (before * factor == after) return static_cast<float>(factor);
  }
  const auto from = static_cast<float>(before.number().value_or(0));
  const auto to = static_cast<float>(after.number().value_or(0));
  if (from == 0 || to == 0) return std::nullopt;
  const float factor = to / from;
  return std::floor(factor * from) == to && std::floor(double{factor} * from) == to ? std::optional(factor)
                                                                                    : std::nullopt;
}

Value* scales_for_sizes(Site& site) {
  const ir::Shape* after = site.node.output() ? site.node.output()->shape() : nullptr;
  std::vector<float> factors;
  for (size_t axis = 0; after && axis < std::min(after->size(), site.shape().size()); ++axis) {
    if (const auto factor = exact_factor(site.shape()[axis], (*after)[axis])) factors.push_back(*factor);
  }
  if (std::ssize(factors) != site.rank()) refuse("its sizes are no fixed multiple of the input's, and need opset 11");
  return site.constant(Tensor::from_floats({site.rank()}, factors));
}

bool picks_like_opset_10(const Node& node, double factor) {
  if (factor == 1)
    return transformation(node) != "tf_half_pixel_for_nn" && transformation(node) != "tf_crop_and_resize";
  if (transformation(node) == "asymmetric") {
    return !is_nearest(node) || rounding(node) == (factor > 1 ? "floor" : "ceil");
  }
  const bool centred = transformation(node) == "half_pixel" || transformation(node) == "pytorch_half_pixel";
  return is_nearest(node) && centred && rounding(node).starts_with("round") && factor == std::floor(factor);
}

void resize_asymmetric_only(Site& site) {
  const std::string mode = site.node.string_or("mode", "nearest");
  if (mode == "cubic") refuse("cubic interpolation needs opset 11");
  Value* scales = is_given(site, Resize::kSizes) ? scales_for_sizes(site) : site.input(Resize::kScales);
  const std::optional<Tensor> known = known_value(*scales);
  const std::vector<double> any_factor{0.5, 1.5};
  for (const double factor : known&& ir::is_float(known->dtype()) ? known->doubles() : any_factor) {
    if (picks_like_opset_10(site.node, factor)) continue;
    refuse("{} coordinates{} need opset 11", transformation(site.node),
           is_nearest(site.node) ? " with " + rounding(site.node) : "");
  }
  site.node.attributes = {{"mode", mode}};
  site.node.set_inputs(Values{site.input(0), scales});
}

void resize_omit_empty_inputs(Site& site) {
  if (transformation(site.node) != "tf_crop_and_resize") site.node.set_input(Resize::kRoi, nullptr);
  if (is_given(site, Resize::kSizes)) {
    site.node.set_input(Resize::kScales, nullptr);
  } else {
    site.keep_inputs(Resize::kSizes);
  }
  if (transformation(site.node) != "tf_half_pixel_for_nn") return;
  // That mode is half_pixel moved on by half a pixel, which another way of rounding makes up for.
  const std::string nearest_mode = rounding(site.node);
  if (!is_nearest(site.node) || (nearest_mode != "floor" && nearest_mode != "round_prefer_floor")) {
    refuse(
        "opset 13 has no tf_half_pixel_for_nn coordinates, and they have an equal only with nearest_mode floor or "
        "round_prefer_floor");
  }
  site.node.set_attribute("coordinate_transformation_mode", "half_pixel");
  site.node.set_attribute("nearest_mode", nearest_mode == "floor" ? "round_prefer_ceil" : "ceil");
}

void resize_fill_omitted_inputs(Site& site) {
  for (const size_t index : {Resize::kRoi, Resize::kScales}) {
    if (!site.node.input(index)) site.node.set_input(index, site.constant(Tensor::filled(DType::Float32, {0}, 0)));
  }
}

// A list for every axis: the entries of `given` at `axes`, and those of `others` elsewhere. Both may hold several rows.
Value* spread(Site& site, Value* given, Value* others, const Ints& axes, int64_t rows) {
  const int64_t rank = site.rank();
  const int64_t listed = std::ssize(axes);
  Ints places(rows * rank);
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t axis = 0; axis < rank; ++axis) places[(row * rank) + axis] = (rows * listed) + (row * rank) + axis;
    for (int64_t i = 0; i < listed; ++i) places[(row * rank) + site.positive(axes[i])] = (row * listed) + i;
  }
  const std::optional<Tensor> known_given = known_value(*given);
  const std::optional<Tensor> known_others = known_value(*others);
  if (!known_given || !known_others || known_given->dtype() != known_others->dtype() ||
      known_given->dims() != Ints{rows * listed}) {
    return site.add("Gather", {site.add("Concat", {given, others}, {{"axis", int64_t{0}}}), site.ints(places)});
  }
  return site.constant(take(concat(std::vector{*known_given, *known_others}, 0), 0, places));
}

void resize_every_axis(Site& site) {
  if (is_nearest(site.node)) site.node.remove_attribute("antialias");
  if (!is_given(site, Resize::kSizes)) site.node.remove_attribute("keep_aspect_ratio_policy");
  const Ints axes = site.node.ints_or("axes", {});
  site.node.remove_attribute("axes");
  if (axes.empty()) return;
  const int64_t rank = site.rank();
  if (is_given(site, Resize::kRoi)) {
    std::vector<double> whole(2 * rank, 1);
    std::fill_n(whole.begin(), rank, 0);
    Value* others = site.constant(Tensor::from_doubles(site.dtype(Resize::kRoi), {2 * rank}, whole));
    site.node.set_input(Resize::kRoi, spread(site, site.input(Resize::kRoi), others, axes, 2));
  }
  const size_t index = is_given(site, Resize::kSizes) ? Resize::kSizes : Resize::kScales;
  Value* others = index == Resize::kSizes ? site.add("Shape", {site.input(0)})
                                          : site.constant(Tensor::filled(DType::Float32, {rank}, 1));
  site.node.set_input(index, spread(site, site.input(index), others, axes, 1));
}

void resize_without_symmetric(Site& site) {
  if (transformation(site.node) == "half_pixel_symmetric") refuse("half_pixel_symmetric coordinates need opset 19");
}

}  // namespace

void add_resize_changes(Changes& changes) {
  changes.insert(changes.end(), {
                                    {"Upsample", 9, upsample_scales_to_input, nullptr},
                                    {"Upsample", 10, upsample_to_resize, nullptr},
                                    {"Resize", 11, resize_spell_coordinates, resize_asymmetric_only},
                                    {"Resize", 13, resize_omit_empty_inputs, resize_fill_omitted_inputs},
                                    {"Resize", 18, nullptr, resize_every_axis},
                                    {"Resize", 19, nullptr, resize_without_symmetric},
                                });
}

}  // namespace onnxvet::passes::opset
