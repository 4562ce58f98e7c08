// Resize and Upsample.

#include <cmath>

#include "ir/ops/axes.h"
#include "ir/ops/operands.h"
#include "ir/ops/readers.h"
#include "target/ort_cuda/rows/rows.h"

namespace onnxvet::target {
namespace {

const ir::Tensor* constant_scales(const Site& site) {
  const ir::Tensor* scales = site.node.constant_input(ir::place_of_scales(site.node, site.opset));
  return scales && scales->dtype() == ir::DType::Float32 && scales->count() > 0 ? scales : nullptr;
}

// Whether the node is known to scale `axis` of its input.
bool scales_axis(const Site& site, int64_t axis) {
  const ir::Tensor* scales = constant_scales(site);
  const ir::Ints axes = site.node.ints_or("axes", {});
  if (scales && axes.empty()) return axis < scales->count() && scales->at(axis) != 1;
  for (int64_t i = 0; scales && i < std::min<int64_t>(scales->count(), std::ssize(axes)); ++i) {
    if (ir::normalize_axis(axes[i], site.rank()) == axis) return scales->at(i) != 1;
  }
  const ir::Shape* output = site.output_shape();
  return output && axis < std::ssize(*output) && ir::provably_different((*site.shape(0))[axis], (*output)[axis]);
}

Condition interpolates_channels_last(const Site& site) {
  if (site.node.string_or("mode", "nearest") == "nearest" || site.node.int_or("antialias", 0) != 0) return false;
  return site.rank() == 4 && scales_axis(site, 1);
}

bool is_antialiased(const Site& site) { return site.node.int_or("antialias", 0) != 0; }

bool keeps_shape(const Site& site) {
  return site.shape(0) && site.output_shape() && *site.shape(0) == *site.output_shape();
}

Condition smooths_bytes_channels_last(const Site& site) {
  return is_antialiased(site) && site.rank() == 4 && site.dtype() == ir::DType::UInt8 && scales_axis(site, 1);
}

Condition smooths_volumes(const Site& site) {
  const int64_t depth = site.rank() - 3;
  if (!is_antialiased(site) || (depth != 0 && depth != 2) || !scales_axis(site, depth)) return false;
  const ir::Shape& input = *site.shape(0);
  const ir::Shape* output = site.output_shape();
  const ir::Tensor* scales = constant_scales(site);
  const bool by_scale = scales && scales->count() == site.rank() && scales->at(depth) > 1;
  const bool deepens =
      by_scale || (output && output->size() == input.size() && exceeds((*output)[depth] - input[depth], 0).always());
  return deepens || depth == 0 ? deepens : exceeds(input[0] * input[1], 1);
}

Condition crops_to_constant_region(const Site& site) {
  const bool crops = site.node.string_or("coordinate_transformation_mode", "") == "tf_crop_and_resize";
  return crops && site.node.constant_input(ir::Resize::kRoi) && !keeps_shape(site);
}

Condition scales_without_growing(const Site& site) {
  const ir::Tensor* scales = constant_scales(site);
  return scales && scales->uniform_value() != 1 && keeps_shape(site) && may_have_elements(site.node.output());
}

Condition has_too_many_axes(const Site& site) {
  if (!may_have_elements(site.node.output())) return false;
  if (site.node.is("Resize")) return site.rank() > 5 && !keeps_shape(site);
  return site.rank() > 4 || (site.rank() == 3 && site.node.string_or("mode", "nearest") != "nearest");
}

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

Condition interpolates_integers(const Site& site) {
  if (!ir::is_integer(site.dtype()) || site.node.string_or("mode", "nearest") == "nearest" || keeps_shape(site))
    return false;
  if (!is_antialiased(site)) return true;
  return site.rank() == 4 && site.node.string_or("mode", "") == "linear" ? exceeds(site.shape(0)->front(), 1) : false;
}

Condition samples_volume_in_old_opset(const Site& site) {
  return site.rank() == 5 && (site.opset < 20 || !site.node.domain.empty());
}

}  // namespace

void add_resize_rows(Rows& rows) {
  rows.push_back({"resize-channels-last", "Resize|Upsample", interpolates_channels_last,
                  "The kernel interpolates the last two axes, whichever ones are scaled", "Wrong values",
                  "Transpose to channels first around the node.", Constraint::Effect::WrongValues});
  rows.push_back({"resize-rank", "Resize|Upsample", has_too_many_axes,
                  "Resize takes rank 5 at most; Upsample rank 4, and it interpolates rank 2 or 4 only",
                  "TArray size, or Unsupported rank by the Upsample CUDA kernel",
                  "Merge the axes that are not scaled with Reshape, or resize in two steps."});
  rows.push_back({"resize-antialias-bytes", "Resize", smooths_bytes_channels_last,
                  "The provider has no antialiasing for channels-last tensors of 8 bits",
                  "NHWC antialias resize is not supported for 8-bit integer types on CUDA",
                  "Transpose to channels first around the node."});
  rows.push_back({"resize-antialias-volumes", "Resize", smooths_volumes,
                  "With antialiasing over 3 axes the kernel is right only for one volume, whose depth does not grow",
                  "Wrong values", "Resize the last two axes and the depth in two steps of rank 4.",
                  Constraint::Effect::WrongValues});
  rows.push_back({"resize-constant-roi", "Resize", crops_to_constant_region,
                  "With tf_crop_and_resize the provider reads a constant roi as all zeros", "Wrong values",
                  "Make the roi an input of the model.", Constraint::Effect::WrongValues});
  rows.push_back({"resize-same-size", "Resize", scales_without_growing,
                  "The scales are not 1 but leave every size as it is, so the CPU provider copies the input, while the "
                  "CUDA provider resamples it as ONNX says",
                  "Wrong values", "Remove the node if a copy is meant.", Constraint::Effect::WrongValues});
  rows.push_back({"upsample-fractional", "Upsample", has_fractional_scale,
                  "The kernel rounds each scale up to a whole number", "Wrong values",
                  "Convert the model to opset 11 or later (optimize --opset), where the node becomes a Resize.",
                  Constraint::Effect::WrongValues});
  rows.push_back(
      {"resize-integer", "Resize", interpolates_integers,
       "The kernel computes its weights in the tensor's integer type, and with antialiasing it is right only for "
       "the first image of a batch",
       "Wrong values", kInFloat, Constraint::Effect::WrongValues});
  rows.push_back({"gridsample-volume", "GridSample|com.microsoft.GridSample", samples_volume_in_old_opset,
                  "Before opset 20 only the CPU provider samples a volume", "only supports 4-D input tensors",
                  "Convert the model to opset 20 or later (optimize --opset 20)."});
}

}  // namespace onnxvet::target
