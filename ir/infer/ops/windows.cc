// Convolutions and pools.
#include <algorithm>

#include "ir/infer/elements.h"
#include "ir/infer/operators.h"
#include "ir/ops/traits.h"

namespace onnxvet::ir {
namespace {

// How a kernel moves along one axis.
struct Window {
  Dim extent;  // of the dilated kernel
  int64_t stride;
  int64_t dilation;
  Dim pad_begin;
  Dim pad_end;
  bool same;  // padded so that only the stride changes the size
};

std::vector<Window> read_windows(const Site& site, const Shape& kernel) {
  const Node& node = site.node();
  const size_t count = kernel.size();
  const auto list = [&](std::string_view attribute, size_t length, int64_t fallback) {
    Ints values = node.ints_or(attribute, {});
    if (values.empty()) values.assign(length, fallback);
    if (values.size() != length || std::any_of(values.begin(), values.end(), [&](int64_t v) { return v < fallback; })) {
      site.contradict(text("the {} {} do not suit the kernel {}", attribute, list_text(values), to_string(kernel)));
    }
    return values;
  };
  const std::string auto_pad = node.string_or("auto_pad", "NOTSET");
  const bool has_pads = auto_pad == "NOTSET" || auto_pad.empty();
  const Ints strides = list("strides", count, 1);
  const Ints dilations = list("dilations", count, 1);
  const Ints pads = list("pads", 2 * count, 0);
  // Runtimes disagree on which of the two counts.
  if (!has_pads && std::any_of(pads.begin(), pads.end(), [](int64_t pad) { return pad != 0; })) throw Undecided();
  std::vector<Window> windows;
  for (size_t axis = 0; axis < count; ++axis) {
    windows.push_back({((kernel[axis] - 1) * dilations[axis]) + 1, strides[axis], dilations[axis], pads[axis],
                       pads[axis + count], auto_pad.starts_with("SAME")});
  }
  return windows;
}

struct Operands {
  Shape input;
  Shape weight;
  std::vector<Window> windows;
  Dim groups;
};

Operands read_operands(const Site& site, size_t weight_input) {
  const Shape& weight = site.shape(weight_input);
  const Shape input = site.facts(0).shape ? site.shape(0) : site.unknown_shape(weight.size());
  if (weight.size() != input.size() || input.size() < 3) {
    site.contradict(
        text("the weight {} has rank {}, but the input {} has rank {}: both need two axes and then one for "
             "each spatial axis",
             to_string(weight), weight.size(), to_string(input), input.size()));
  }
  const Shape kernel(weight.begin() + 2, weight.end());
  const Shape stated = to_dims(site.node().ints_or("kernel_shape", {}));
  const auto agree = [&](const Dim& a, const Dim& b) { return site.demand_equal(a, b); };
  if (!stated.empty() && !std::equal(stated.begin(), stated.end(), kernel.begin(), kernel.end(), agree)) {
    site.contradict(text("kernel_shape is {}, but the weight is {}", to_string(stated), to_string(weight)));
  }
  return {input, weight, read_windows(site, stated.empty() ? kernel : stated), site.node().int_or("group", 1)};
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
  for (const Window& window : operands.windows) {
    const Dim& size = operands.input[shape.size()];
    const Dim padded = size + window.pad_begin + window.pad_end;
    if (!site.demand_at_most(window.same ? 1 : window.extent, padded)) {
      site.contradict(text("the kernel spans {} cells, but axis {} of the input {} has only {} with its padding",
                           to_string(window.extent), shape.size(), to_string(operands.input), to_string(padded)));
    }
    shape.push_back(window.same ? ceil_divide(size, window.stride)
                                : floor_divide(padded - window.extent, window.stride) + 1);
  }
  site.set_shape(std::move(shape));
}

void convolve_transposed(Site& site) {
  const Operands operands = read_operands(site, 1);
  Shape shape = {operands.input[0], operands.weight[1] * operands.groups};
  demand_channels(site, operands, operands.weight[0]);
  demand_bias(site, 2, shape[1]);
  const size_t count = operands.windows.size();
  const Ints stated = site.node().ints_or("output_shape", {});
  const Ints extra = site.node().ints_or("output_padding", Ints(count, 0));
  if (extra.size() != count || (!stated.empty() && stated.size() < count)) return;
  for (size_t axis = 0; axis < count; ++axis) {
    const Window& window = operands.windows[axis];
    const Dim& size = operands.input[axis + 2];
    const Dim full = ((size - 1) * window.stride) + extra[axis] + window.extent;
    if (!stated.empty()) {
      shape.emplace_back(stated[stated.size() - count + axis]);
    } else if (!window.same) {
      shape.push_back(full - window.pad_begin - window.pad_end);
      site.demand_at_most(1, shape.back());
    } else {
      const bool is_agreed = extra[axis] == 0 && provably_at_most(window.stride, window.extent);
      shape.push_back(is_agreed ? size * window.stride : site.unknown_size());
    }
  }
  site.set_shape(std::move(shape));
}

// Nothing where ONNX and ONNX Runtime disagree.
std::optional<Dim> pooled_size(const Dim& size, const Window& window, bool rounds_up) {
  if (window.same) return window.dilation == 1 ? std::optional(ceil_divide(size, window.stride)) : std::nullopt;
  const Dim room = size + window.pad_begin + window.pad_end - window.extent;
  if (!rounds_up) {
    // Both round towards zero, so an input a little smaller than the window gives one cell.
    if (provably_positive(room + window.stride)) return maximum(floor_divide(room, window.stride), 0) + 1;
    return truncating_divide(room, window.stride) + 1;
  }
  // A last window that starts in the padding is dropped by some.
  const Dim steps = ceil_divide(room, window.stride);
  if (!provably_at_most((steps * window.stride) + 1, size + window.pad_begin)) return std::nullopt;
  return steps + 1;
}

void pool(Site& site) {
  site.set_type(DType::Int64, 1);
  const Shape kernel = to_dims(site.node().ints_or("kernel_shape", {}));
  const size_t rank = kernel.size() + 2;
  Shape shape = site.facts(0).shape ? site.shape(0, rank, "input") : site.unknown_shape(rank);
  const std::vector<Window> windows = read_windows(site, kernel);
  for (size_t axis = 2; axis < rank; ++axis) {
    // Only an empty batch may have empty images.
    if (provably_positive(shape[0])) site.demand_at_most(1, shape[axis]);
    const std::optional<Dim> size =
        pooled_size(shape[axis], windows[axis - 2], site.node().int_or("ceil_mode", 0) != 0);
    shape[axis] = size ? *size : site.unknown_size();
  }
  site.set_shape(shape);
  site.set_shape(std::move(shape), 1);
}

}  // namespace

void add_windows(OperatorTable& table) {
  table.add("Conv", [](Site& site) { convolve(site, 1, 2); });
  table.add("DeformConv", [](Site& site) { convolve(site, 1, 3); });
  table.add("ConvInteger", [](Site& site) {
    site.set_type(DType::Int32);
    convolve(site, 1, site.input_count());
  });
  table.add("QLinearConv", [](Site& site) {
    site.set_type(site.dtype(7));
    convolve(site, 3, 8);
  });
  table.add("ConvTranspose", convolve_transposed);
  table.add(operators_with(Trait::Pool), pool);
  table.add_microsoft("FusedConv", [](Site& site) { convolve(site, 1, 2); });
}

}  // namespace onnxvet::ir
