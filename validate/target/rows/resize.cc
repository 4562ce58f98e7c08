// Resize and Upsample.

#include <cmath>

#include "validate/target/rows/rows.h"

namespace onnxvet::validate {
namespace {

const ir::Tensor* constant_scales(const Site& site) {
  const ir::Tensor* scales = site.node.constant_input(site.opset < 11 ? 1 : 2);
  return scales && scales->dtype() == ir::DType::Float32 && scales->count() > 0 ? scales : nullptr;
}

// Whether the node is known to scale `axis` of its input.
bool scales_axis(const Site& site, int64_t axis) {
  const ir::Tensor* scales = constant_scales(site);
  const ir::Ints axes = site.node.ints_or("axes", {});
  if (scales && axes.empty()) return axis < scales->count() && scales->at(axis) != 1;
  for (int64_t i = 0; scales && i < std::min<int64_t>(scales->count(), std::ssize(axes)); ++i) {
    if (normal_axis(axes[i], site.rank()) == axis) return scales->at(i) != 1;
  }
  const ir::Shape* output = site.output_shape();
  return output && axis < std::ssize(*output) && ir::provably_different((*site.shape(0))[axis], (*output)[axis]);
}

Condition interpolates_channels_last(const Site& site) {
  if (site.node.string_or("mode", "nearest") == "nearest" || site.node.int_or("antialias", 0) != 0) return false;
  return site.rank() == 4 && scales_axis(site, 1);
}

Condition rank_is_over_5(const Site& site) { return site.rank() > 5; }

Condition has_fractional_scale(const Site& site) {
  const auto* attribute = site.node.attribute<std::vector<float>>("scales");
  std::vector<double> scales;
  if (attribute) scales.assign(attribute->begin(), attribute->end());
  if (const ir::Tensor* input = constant_scales(site)) scales = input->doubles();
  for (const double scale : scales) {
    if (scale != std::floor(scale)) return true;
  }
  return false;
}

}  // namespace

void add_resize_rows(Rows& rows) {
  rows.push_back({"resize-channels-last", "Resize Upsample", interpolates_channels_last,
                  "The kernel interpolates the last two axes, whichever ones are scaled", "Wrong values",
                  "Transpose to channels first around the node.", Constraint::Effect::WrongValues});
  rows.push_back({"resize-rank", "Resize", rank_is_over_5, "The kernel resizes tensors of rank 5 at most",
                  "TArray size", "Merge the axes that are not scaled with Reshape, or resize in two steps."});
  rows.push_back({"upsample-fractional", "Upsample", has_fractional_scale,
                  "The kernel rounds each scale up to a whole number", "Wrong values",
                  "Convert the model to opset 11 or later (optimize --opset), where the node becomes a Resize.",
                  Constraint::Effect::WrongValues});
}

}  // namespace onnxvet::validate
