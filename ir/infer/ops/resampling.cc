// Operators that sample an image or a signal anew.
#include <cmath>
#include <numeric>

#include "ir/infer/elements.h"
#include "ir/infer/operators.h"
#include "ir/ops/operands.h"
#include "ir/ops/readers.h"

namespace onnxvet::ir {
namespace {

// Nothing where the result depends on the precision of the product.
std::optional<Dim> scaled(const Dim& size, double scale) {
  constexpr double kMaxScale = 1 << 12;
  constexpr int64_t kFraction = 64;
  if (!(scale > 0 && scale < kMaxScale)) return std::nullopt;
  if (scale * kFraction == std::floor(scale * kFraction)) {
    return floor_divide(size * static_cast<int64_t>(scale * kFraction), kFraction);
  }
  if (size.number().value_or(INT64_MAX) > INT32_MAX) return std::nullopt;
  const auto cells = static_cast<double>(*size.number());
  const double result = std::floor(cells * scale);
  if (result != std::floor(static_cast<float>(cells) * static_cast<float>(scale))) return std::nullopt;
  return static_cast<int64_t>(result);
}

std::vector<double> constant_scales(const Site& site, size_t input) {
  if (const auto* scales = site.node().attribute<std::vector<float>>("scales")) return {scales->begin(), scales->end()};
  const Tensor* tensor = site.node().constant_input(input);
  if (tensor && is_float(tensor->dtype()) && tensor->count() <= kMaxElements) return tensor->doubles();
  std::vector<double> scales;
  if (!site.has(input)) return scales;
  for (const Ratio& ratio : float_elements(*site.node().input(input)).value_or(std::vector<Ratio>{})) {
    const bool is_fixed = ratio.numerator.is_number() && !ratio.rounded;
    scales.push_back(is_fixed ? static_cast<double>(*ratio.numerator.number()) /
                                    static_cast<double>(*ratio.denominator.number())
                              : 0);
  }
  return scales;
}

void resize(Site& site) {
  const Node& node = site.node();
  const bool has_sizes =
      site.has(Resize::kSizes) && (!site.facts(Resize::kSizes).shape || product(site.shape(Resize::kSizes)) != 0);
  const Dims* sizes = has_sizes ? site.elements(Resize::kSizes) : nullptr;
  if (!site.facts(0).shape && (!sizes || node.find_attribute("axes"))) return;
  Shape shape = site.facts(0).shape ? site.shape(0) : site.unknown_shape(sizes->size());
  Ints all(shape.size());
  std::iota(all.begin(), all.end(), 0);
  const std::vector<size_t> axes = site.axes(node.ints_or("axes", all), shape.size());
  const bool stretches = node.string_or("keep_aspect_ratio_policy", "stretch") == "stretch";
  const bool crops = node.string_or("coordinate_transformation_mode", "") == "tf_crop_and_resize";
  const std::vector<double> scales = constant_scales(site, place_of_scales(node, site.opset()));
  for (size_t index = 0; index < axes.size(); ++index) {
    std::optional<Dim> size;
    if (sizes && sizes->size() == axes.size() && stretches) size = (*sizes)[index];
    if (!has_sizes && scales.size() == axes.size() && !crops) size = scaled(shape[axes[index]], scales[index]);
    if (size) site.demand_at_most(0, *size);
    shape[axes[index]] = size ? *size : site.unknown_size();
  }
  site.set_shape(std::move(shape));
}

void sample_grid(Site& site) {
  const Shape& input = site.shape_of_at_least(0, 3, "input");
  const Shape& grid = site.shape(1, input.size(), "grid");
  site.demand_equal(input[0], grid[0]);
  Shape shape = {input[0], input[1]};
  shape.insert(shape.end(), grid.begin() + 1, grid.end() - 1);
  site.set_shape(std::move(shape));
}

Shape regions_and_channels(const Site& site) {
  return {site.facts(1).shape ? site.shape(1, 2, "list of regions")[0] : site.unknown_size(),
          site.facts(0).shape ? site.shape(0, 4, "input")[1] : site.unknown_size()};
}

void align_regions(Site& site) {
  Shape shape = regions_and_channels(site);
  if (site.facts(RoiAlign::kBatchIndices).shape && site.shape(RoiAlign::kBatchIndices).size() == 1)
    site.demand_equal(shape[0], site.shape(RoiAlign::kBatchIndices)[0]);
  shape.emplace_back(site.node().int_or("output_height", 1));
  shape.emplace_back(site.node().int_or("output_width", 1));
  site.set_shape(std::move(shape));
}

void pool_regions(Site& site) {
  Shape shape = regions_and_channels(site);
  for (const int64_t size : site.node().ints_or("pooled_shape", {})) shape.emplace_back(size);
  site.set_shape(std::move(shape));
}

void fourier(Site& site) {
  // ONNX makes the inverse of a one-sided transform real, and ONNX Runtime 1.26 does not.
  const bool is_disputed = site.node().int_or("inverse", 0) != 0 && site.node().int_or("onesided", 0) != 0;
  if (is_disputed) return site.set_shape(site.unknown_shape(site.shape(0).size()));
  infer_from_schema(site);
}

void short_time_fourier(Site& site) {
  const Shape& signal = site.shape_of_at_least(0, 2, "signal");
  const std::optional<Dim> step = site.scalar(Stft::kStep);
  const std::optional<Dim> length =
      site.has(Stft::kLength) ? site.scalar(Stft::kLength) : site.shape(Stft::kWindow, 1, "window")[0];
  if (!step || !length || !provably_positive(*step)) {
    return site.set_shape({signal[0], site.unknown_size(), site.unknown_size(), 2});
  }
  // The specification and ONNX's own inference disagree on the default.
  Dim bins = site.node().int_or("onesided", 1) != 0 ? floor_divide(*length, 2) + 1 : *length;
  if (!site.node().find_attribute("onesided")) bins = site.unknown_size();
  site.set_shape({signal[0], truncating_divide(signal[1] - *length, *step) + 1, bins, 2});
}

}  // namespace

void add_resampling(OperatorTable& table) {
  table.add("Resize|Upsample", resize);
  table.add("GridSample", sample_grid);
  table.add("RoiAlign", align_regions);
  table.add("MaxRoiPool", pool_regions);
  table.add("DFT", fourier);
  table.add("STFT", short_time_fourier);
  table.add_microsoft("GridSample", sample_grid);
}

}  // namespace onnxvet::ir
