// Convolutions and pools.
#include <algorithm>

#include "ir/infer/elements.h"
#include "ir/infer/operators.h"
#include "ir/ops/operands.h"
#include "ir/ops/traits.h"
#include "ir/ops/window.h"

namespace onnxvet::ir {
namespace {

// One axis of a Window, whose kernel may be symbolic.
struct Slide {
  Dim extent;  // of the dilated kernel
  int64_t stride;
  int64_t dilation;
  Dim pad_begin;
  Dim pad_end;
  bool same;  // padded so that only the stride changes the size
};

std::vector<Slide> slides_of(const Site& site, const Window& window, const Shape& kernel) {
  const auto demand = [&](std::string_view attribute, const Ints& values, size_t length, int64_t least) {
    if (values.size() != length || std::ranges::any_of(values, [&](int64_t value) { return value < least; })) {
      site.contradict(text("the {} {} do not suit the kernel {}", attribute, list_text(values), to_string(kernel)));
    }
  };
  demand("strides", window.strides, window.axes, 1);
  demand("dilations", window.dilations, window.axes, 1);
  demand("pads", window.pads, 2 * window.axes, 0);
  // Runtimes disagree on which of the two counts.
  if (window.auto_pad != AutoPad::NotSet && window.states_pads()) throw Undecided();
  std::vector<Slide> slides;
  for (size_t axis = 0; axis < window.axes; ++axis) {
    const int64_t dilation = window.dilations[axis];
    slides.push_back({((kernel[axis] - 1) * dilation) + 1, window.strides[axis], dilation, window.pad_before(axis),
                      window.pad_after(axis), window.is_same()});
  }
  return slides;
}

struct Operands {
  Shape input;
  Shape weight;
  std::vector<Slide> slides;
  Dim groups;
};

bool has_channels_last(const Site& site) { return site.node().op == "NhwcConv"; }

// With the channels first, however the operator has them.
Operands read_operands(const Site& site, size_t weight_input) {
  Shape weight = site.shape(weight_input);
  Shape input = site.facts(0).shape ? site.shape(0) : site.unknown_shape(weight.size());
  for (Shape* shape : {&weight, &input}) {
    if (has_channels_last(site) && shape->size() > 2) std::rotate(shape->begin() + 1, shape->end() - 1, shape->end());
  }
  if (weight.size() != input.size() || input.size() < 3) {
    site.contradict(
        text("the weight {} has rank {}, but the input {} has rank {}: both need two axes and then one for "
             "each spatial axis",
             to_string(weight), weight.size(), to_string(input), input.size()));
  }
  const Shape kernel(weight.begin() + 2, weight.end());
  const Window window = read_window(site.node(), kernel.size());
  const Shape stated = to_dims(window.kernel);
  const auto agree = [&](const Dim& a, const Dim& b) { return site.demand_equal(a, b); };
  if (!stated.empty() && !std::equal(stated.begin(), stated.end(), kernel.begin(), kernel.end(), agree)) {
    site.contradict(text("kernel_shape is {}, but the weight is {}", to_string(stated), to_string(weight)));
  }
  return {input, weight, slides_of(site, window, stated.empty() ? kernel : stated), site.node().int_or("group", 1)};
}

void demand_channels(const Site& site, const Operands& operands, const Dim& channels) {
  if (site.demand_equal(operands.input[1], channels)) return;
  site.report(text("the input {} has {} channels, but the weight {} with group {} takes {}", to_string(operands.input),
                   to_string(operands.input[1]), to_string(operands.weight), to_string(operands.groups),
                   to_string(channels)));
}

void demand_bias(const Site& site, size_t input, const Dim& channels) {
  const std::optional<Shape>& bias = site.facts(input).shape;
  if (!bias) return;
  if (bias->size() != 1) {
    site.report(text("the bias {} is no list of the {} output channels", to_string(*bias), to_string(channels)));
  } else if (!site.demand_equal(bias->front(), channels)) {
    site.report(
        text("the bias has length {}, but the output has {} channels", to_string(bias->front()), to_string(channels)));
  }
}

void convolve(Site& site, size_t weight_input, size_t bias_input) {
  const Operands operands = read_operands(site, weight_input);
  demand_channels(site, operands, operands.weight[1] * operands.groups);
  demand_bias(site, bias_input, operands.weight[0]);
  Shape shape = {operands.input[0], operands.weight[0]};
  for (const Slide& slide : operands.slides) {
    const Dim& size = operands.input[shape.size()];
    const Dim padded = size + slide.pad_begin + slide.pad_end;
    if (!site.demand_at_most(slide.same ? 1 : slide.extent, padded)) {
      site.contradict(text("the kernel spans {} cells, but axis {} of the input {} has only {} with its padding",
                           to_string(slide.extent), shape.size(), to_string(operands.input), to_string(padded)));
    }
    shape.push_back(slide.same ? ceil_divide(size, slide.stride)
                               : floor_divide(padded - slide.extent, slide.stride) + 1);
  }
  if (has_channels_last(site)) std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
  site.set_shape(std::move(shape));
}

void convolve_transposed(Site& site) {
  const Operands operands = read_operands(site, Conv::kWeight);
  Shape shape = {operands.input[0], operands.weight[1] * operands.groups};
  demand_channels(site, operands, operands.weight[0]);
  demand_bias(site, Conv::kBias, shape[1]);
  const size_t count = operands.slides.size();
  const Ints stated = site.node().ints_or("output_shape", {});
  const Ints extra = site.node().ints_or("output_padding", Ints(count, 0));
  if (extra.size() != count || (!stated.empty() && stated.size() < count)) return;
  for (size_t axis = 0; axis < count; ++axis) {
    const Slide& slide = operands.slides[axis];
    const Dim& size = operands.input[axis + 2];
    const Dim full = ((size - 1) * slide.stride) + extra[axis] + slide.extent;
    if (!stated.empty()) {
      shape.emplace_back(stated[stated.size() - count + axis]);
    } else if (!slide.same) {
      shape.push_back(full - slide.pad_begin - slide.pad_end);
      site.demand_at_most(1, shape.back());
    } else {
      const bool is_agreed = extra[axis] == 0 && provably_at_most(slide.stride, slide.extent);
      shape.push_back(is_agreed ? size * slide.stride : site.unknown_size());
    }
  }
  site.set_shape(std::move(shape));
}

// Nothing where ONNX and ONNX Runtime disagree.
std::optional<Dim> pooled_size(const Dim& size, const Slide& slide, bool rounds_up) {
  if (slide.same) return slide.dilation == 1 ? std::optional(ceil_divide(size, slide.stride)) : std::nullopt;
  const Dim room = size + slide.pad_begin + slide.pad_end - slide.extent;
  if (!rounds_up) {
    // Both round towards zero, so an input a little smaller than the window gives one cell.
    if (provably_positive(room + slide.stride)) return maximum(floor_divide(room, slide.stride), 0) + 1;
    return truncating_divide(room, slide.stride) + 1;
  }
  // A last window that starts in the padding is dropped by some.
  const Dim steps = ceil_divide(room, slide.stride);
  if (!provably_at_most((steps * slide.stride) + 1, size + slide.pad_begin)) return std::nullopt;
  return steps + 1;
}

void pool(Site& site) {
  site.set_type(DType::Int64, 1);
  const Window window = read_window(site.node());
  const size_t rank = window.axes + 2;
  Shape shape = site.facts(0).shape ? site.shape(0, rank, "input") : site.unknown_shape(rank);
  const std::vector<Slide> slides = slides_of(site, window, to_dims(window.kernel));
  for (size_t axis = 2; axis < rank; ++axis) {
    // Only an empty batch may have empty images.
    if (provably_positive(shape[0])) site.demand_at_most(1, shape[axis]);
    const std::optional<Dim> size = pooled_size(shape[axis], slides[axis - 2], window.ceil_mode);
    shape[axis] = size ? *size : site.unknown_size();
  }
  site.set_shape(shape);
  site.set_shape(std::move(shape), 1);
}

}  // namespace

void add_windows(OperatorTable& table) {
  table.add("Conv", [](Site& site) { convolve(site, Conv::kWeight, Conv::kBias); });
  table.add("DeformConv", [](Site& site) { convolve(site, DeformConv::kWeight, DeformConv::kBias); });
  table.add("ConvInteger", [](Site& site) {
    site.set_type(DType::Int32);
    convolve(site, Conv::kWeight, site.input_count());
  });
  table.add("QLinearConv", [](Site& site) {
    site.set_type(site.dtype(QLinearConv::kOutputZeroPoint));
    convolve(site, QLinearConv::kWeight, QLinearConv::kBias);
  });
  table.add("ConvTranspose", convolve_transposed);
  table.add(operators_with(Trait::Pool), pool);
  table.add_microsoft("FusedConv|NhwcConv", [](Site& site) { convolve(site, Conv::kWeight, Conv::kBias); });
}

}  // namespace onnxvet::ir
