#include "runtime/cuda/kernels/sampling.h"

#include <cmath>

#include "ir/tensor.h"
#include "runtime/cuda/kernels/movement.h"
#include "runtime/cuda/ops/registry.h"

namespace onnxvet::cuda {
namespace {

Interpolation interpolation_of(const Call& call, std::string_view fallback) {
  const std::string mode = call.string_or("mode", fallback);
  if (mode.ends_with("linear")) return Interpolation::Linear;
  if (mode.ends_with("cubic")) return Interpolation::Cubic;
  require(mode == "nearest", "the mode is unknown");
  return Interpolation::Nearest;
}

// Coordinates are in float, as in ONNX Runtime, because nearest rounding turns on their last bit.
struct Stretch {
  int64_t axis;
  int64_t from;
  int64_t to = 0;
  float scale = 1;
  float crop_begin = 0;
  float crop_end = 1;
};

void stretch_to_sizes(const Call& call, std::vector<Stretch>& stretches) {
  const Dims sizes = call.input(3).ints();
  require(sizes.size() == stretches.size(), "sizes must have one number for each axis");
  for (size_t i = 0; i < sizes.size(); ++i) {
    require(sizes[i] >= 0 && sizes[i] <= INT32_MAX, "a size is out of range");
    stretches[i].to = sizes[i];
    if (stretches[i].from > 0)
      stretches[i].scale = static_cast<float>(sizes[i]) / static_cast<float>(stretches[i].from);
  }
  const std::string policy = call.string_or("keep_aspect_ratio_policy", "stretch");
  if (policy == "stretch") return;
  const auto [least, most] = std::ranges::minmax(stretches, {}, &Stretch::scale);
  for (Stretch& stretch : stretches) {
    stretch.scale = policy == "not_larger" ? least.scale : most.scale;
    stretch.to = std::llround(stretch.scale * static_cast<float>(stretch.from));
  }
}

void stretch_by_scales(const Call& call, std::vector<Stretch>& stretches) {
  const std::vector<float> stated = call.floats("scales");
  const std::vector<double> scales = stated.empty() ? call.input(call.opset() < 11 ? 1 : 2).doubles()
                                                    : std::vector<double>(stated.begin(), stated.end());
  require(scales.size() == stretches.size(), "scales must have one number for each axis");
  for (size_t i = 0; i < scales.size(); ++i) {
    stretches[i].scale = static_cast<float>(scales[i]);
    const float exact = stretches[i].scale * static_cast<float>(stretches[i].from);
    require(scales[i] > 0 && exact < 0x1p31F, "a scale is out of range");
    stretches[i].to = static_cast<int64_t>(exact);
    // ONNX's reference aligns the corners of the unrounded size, and ONNX Runtime those of the output.
    support_only(exact == std::floor(exact) || call.string_or("coordinate_transformation_mode", "") != "align_corners",
                 "align_corners and a fractional output size");
  }
}

constexpr float kNearTie = 1e-5F;
constexpr float kFixedPointUnit = 1024;

// Resizes one axis after the other. For each, the host makes a table of the input positions and weights behind every
// output position, and one general kernel applies it.
class Resizer {
 public:
  explicit Resizer(const Call& call)
      : call_(call),
        interpolation_(interpolation_of(call, "nearest")),
        mapping_(call.string_or("coordinate_transformation_mode", call.opset() < 11 ? "asymmetric" : "half_pixel")),
        rounding_(call.string_or("nearest_mode", call.opset() < 11 ? "" : "round_prefer_floor")),
        crops_(mapping_ == "tf_crop_and_resize") {}

  Tensor run() const {
    Tensor x = call_.input(0);
    const std::vector<Stretch> all = stretches();
    // ONNX Runtime copies the input whenever the size stays, and ONNX's reference resamples it.
    const bool keeps_size = std::ranges::all_of(all, [](const Stretch& s) { return s.to == s.from; });
    support_only(!keeps_size || std::ranges::all_of(all, is_unchanged), "a scale or crop that keeps the size");
    for (const Stretch& s : all) require(s.to == 0 || s.from > 0, "an empty axis cannot grow");
    if (!keeps_size && interpolation_ == Interpolation::Linear && ir::is_integer(x.dtype()))
      return blend_integers(x, all);
    for (const Stretch& s : all) {
      if (is_unchanged(s)) continue;
      x = interpolation_ == Interpolation::Nearest ? pick_nearest(x, s) : interpolate(x, s);
    }
    x = cast(x, call_.input(0).dtype());
    for (const Stretch& s : all) {
      if (crops_ && !is_unchanged(s)) x = extrapolate(x, s);
    }
    return x;
  }

 private:
  static bool is_unchanged(const Stretch& s) {
    return s.scale == 1 && s.to == s.from && s.crop_begin == 0 && s.crop_end == 1;
  }

  std::vector<Stretch> stretches() const {
    const Tensor& x = call_.input(0);
    std::vector<Stretch> all;
    for (const int64_t axis : resolve_axes(call_.ints_or("axes", counting(0, x.rank())), x.rank())) {
      require(std::ranges::count(all, axis, &Stretch::axis) == 0, "an axis is repeated");
      all.push_back({.axis = axis, .from = x.dim(axis)});
    }
    call_.has(3) && call_.input(3).count() > 0 ? stretch_to_sizes(call_, all) : stretch_by_scales(call_, all);
    if (!crops_ || !call_.has(1) || call_.input(1).count() == 0) return all;
    const std::vector<double> region = call_.input(1).doubles();
    require(region.size() == 2 * all.size(), "roi must have two numbers for each axis");
    for (size_t i = 0; i < all.size(); ++i) {
      all[i].crop_begin = static_cast<float>(region[i]);
      all[i].crop_end = static_cast<float>(region[all.size() + i]);
    }
    return all;
  }

  // Where an output position lies in the input.
  float origin(const Stretch& s, int64_t position) const {
    const auto at = static_cast<float>(position);
    const auto from = static_cast<float>(s.from);
    const auto to = static_cast<float>(s.to);
    const float centered = ((at + 0.5F) / s.scale) - 0.5F;
    if (mapping_ == "half_pixel") return centered;
    if (mapping_ == "asymmetric") return at / s.scale;
    if (mapping_ == "align_corners") return s.to > 1 ? at * (from - 1) / (to - 1) : 0;
    if (mapping_ == "pytorch_half_pixel") return s.to > 1 ? centered : 0;
    if (mapping_ == "half_pixel_symmetric") return (from / 2 * (1 - (to / (s.scale * from)))) + centered;
    if (mapping_ == "tf_half_pixel_for_nn") return (at + 0.5F) / s.scale;
    require(crops_, "coordinate_transformation_mode is unknown");
    if (s.to == 1) return (s.crop_begin + s.crop_end) / 2 * (from - 1);
    return (s.crop_begin * (from - 1)) + (at * (s.crop_end - s.crop_begin) * (from - 1) / (to - 1));
  }

  float round(float at, const Stretch& s) const {
    // Releases of ONNX Runtime disagree on whether that is a tie.
    const float from_tie = std::abs(at - std::floor(at) - 0.5F);
    support_only(!rounding_.starts_with("round") || from_tie == 0 || from_tie > kNearTie, "a position next to a tie");
    if (rounding_ == "round_prefer_floor") return std::ceil(at - 0.5F);
    if (rounding_ == "round_prefer_ceil") return std::round(at);
    return rounding_ == "ceil" || (rounding_.empty() && s.scale < 1) ? std::ceil(at) : std::floor(at);
  }

  static int64_t inside(float at, const Stretch& s) {
    return at > 0 ? std::min(static_cast<int64_t>(std::min(at, 1e18F)), s.from - 1) : 0;
  }

  Tensor pick_nearest(const Tensor& x, const Stretch& s) const {
    Dims sources = counting(0, s.to);
    for (int64_t& source : sources) source = inside(round(origin(s, source), s), s);
    return gather(x, Tensor::list(sources), s.axis);
  }

  // Antialiasing stretches the filter by the inverse of the scale, so that shrinking skips no pixel.
  Tensor interpolate(const Tensor& x, const Stretch& s) const {
    const bool is_cubic = interpolation_ == Interpolation::Cubic;
    const float narrowing = call_.flag("antialias") && s.to > 0 ? std::min(s.scale, 1.0F) : 1;
    const auto radius = static_cast<int64_t>(std::ceil((is_cubic ? 2.0F : 1.0F) / narrowing));
    const float coefficient = call_.float_or("cubic_coeff_a", -0.75F);
    const bool excludes_outside = call_.flag("exclude_outside");
    Dims sources;
    std::vector<float> weights;
    for (int64_t position = 0; position < s.to; ++position) {
      const float at = origin(s, position);
      float total = 0;
      for (int64_t tap = 1 - radius; tap <= radius; ++tap) {
        const float pixel = std::floor(at) + static_cast<float>(tap);
        const float distance = std::abs(pixel - at) * narrowing;
        const bool excluded = excludes_outside && (pixel < 0 || pixel >= static_cast<float>(s.from));
        const float weight = is_cubic ? cubic_weight(distance, coefficient) : std::max(1 - distance, 0.0F);
        sources.push_back(inside(pixel, s));
        total += weights.emplace_back(excluded ? 0 : weight);
      }
      for (float& weight : std::span(weights).last(2 * radius)) weight /= total;
    }
    const Dims table = {s.to, 2 * radius};
    return resample(x, s.axis, Tensor::list(sources).reshaped(table),
                    Tensor::constant(ir::Tensor::from_floats(table, weights)));
  }

  // ONNX does not say how integers are rounded, so this follows ONNX Runtime's CPU provider.
  Tensor blend_integers(const Tensor& x, const std::vector<Stretch>& stretches) const {
    std::vector<Stretch> axes;
    for (int64_t axis = 0; axis < x.rank(); ++axis) axes.push_back({axis, x.dim(axis), x.dim(axis)});
    for (const Stretch& s : stretches) axes[s.axis] = s;
    const auto stays = [&](size_t axis) { return is_unchanged(axes[axis]); };
    const bool is_image = x.rank() == 2 || (x.rank() == 4 && stays(0) && (stays(1) || stays(3)));
    support_only(is_image && !crops_ && !call_.flag("antialias"), "integers, other than in a plain bilinear resize");
    const bool channels_last = x.rank() == 4 && !stays(1);
    const int64_t axis = channels_last ? 1 : x.rank() - 2;
    const Sums sums = channels_last && ir::bits_of(x.dtype()) == 8 ? Sums::Exact : Sums::Float;
    return blend(x, axis, neighbours(axes[axis], sums), neighbours(axes[axis + 1], sums), sums);
  }

  // For exact sums, positions are in fixed point.
  Neighbours neighbours(const Stretch& s, Sums sums) const {
    Dims sources;
    std::vector<float> weights;
    for (int64_t position = 0; position < s.to; ++position) {
      const float unbounded = s.scale == 1 ? static_cast<float>(position) : origin(s, position);
      float at = std::clamp(unbounded, 0.0F, static_cast<float>(s.from - 1));
      if (sums == Sums::Exact) at = std::floor(at * kFixedPointUnit) / kFixedPointUnit;
      const int64_t low = inside(at, s);
      const int64_t high = std::min(low + 1, s.from - 1);
      sources.insert(sources.end(), {low, high});
      weights.push_back(low == high ? 0.5F : static_cast<float>(high) - at);
      weights.push_back(low == high ? 0.5F : at - static_cast<float>(low));
    }
    const Dims table = {s.to, 2};
    return {Tensor::list(sources).reshaped(table), Tensor::constant(ir::Tensor::from_floats(table, weights))};
  }

  Tensor extrapolate(const Tensor& x, const Stretch& s) const {
    Dims within = counting(0, s.to);
    for (int64_t& entry : within) {
      const float at = origin(s, entry);
      entry = at >= 0 && at <= static_cast<float>(s.from - 1) ? 1 : 0;
    }
    const Tensor kept = cast(Tensor::list(within), DType::Bool).reshaped(along_axis(s.to, s.axis, x.rank()));
    return where(kept, x, Tensor::real(call_.float_or("extrapolation_value", 0), x.dtype()));
  }

  const Call& call_;
  Interpolation interpolation_;
  std::string mapping_;
  std::string rounding_;  // empty before opset 11
  bool crops_;
};

void resize(const Call& call) {
  support_only(call.opset() >= 7, "the attributes of opset 1");
  call.give(Resizer(call).run());
}

void sample_grid(const Call& call) {
  using Padding = GridSampling::Padding;
  const std::string padding = call.string_or("padding_mode", "zeros");
  const Padding inward = padding == "border" ? Padding::Border : Padding::Reflection;
  call.give(grid_sample(
      call.input(0), call.input(1),
      {interpolation_of(call, "linear"), padding == "zeros" ? Padding::Zeros : inward, call.flag("align_corners")}));
}

void align_regions(const Call& call) {
  const std::string mapping = call.string_or("coordinate_transformation_mode", call.opset() < 16 ? "" : "half_pixel");
  call.give(roi_align(call.input(0), call.input(1), call.input(2),
                      {.height = call.int_or("output_height", 1),
                       .width = call.int_or("output_width", 1),
                       .samples = call.int_or("sampling_ratio", 0),
                       .scale = call.float_or("spatial_scale", 1),
                       .half_pixel = mapping == "half_pixel",
                       .take_maximum = call.string_or("mode", "avg") == "max"}));
}

}  // namespace

Operators sampling_operators() {
  return {
      {"GridSample", sample_grid, "double and integers; over 3 spatial axes"},
      {"Resize", resize,
       "linear or cubic on double; on integers, all but nearest and plain bilinear; align_corners with a fractional "
       "output size; nearest within rounding "
       "of a tie; a scale or crop that keeps the size"},
      {"RoiAlign", align_regions, "double"},
      {"Upsample", resize, "linear on double; trilinear on integers; before opset 7"},
  };
}

}  // namespace onnxvet::cuda
