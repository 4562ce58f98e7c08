#include "target/ort/conv_geometry.h"

#include <functional>

#include "support/text.h"

namespace onnxvet::target {
namespace {

constexpr int64_t kSaneLimit = 1 << 20;  // keeps the arithmetic on an untrusted attribute from overflowing

enum class Padding : uint8_t { Explicit, SameUpper, SameLower };

struct Pads {
  int64_t head;
  int64_t tail;
};

struct Axis {
  ir::Dim size;
  int64_t window;  // with dilation
  int64_t stride;
  Padding padding;
  Pads given;

  // ONNX Runtime does not clamp a negative total at zero, but takes it to be 1 larger.
  Pads pads_at(int64_t length) const {
    if (padding == Padding::Explicit) return given;
    const int64_t needed = window - 1 - ((length + stride - 1) % stride);
    const int64_t total = needed < 0 ? needed + 1 : needed;
    const int64_t head = padding == Padding::SameLower ? (total + 1) / 2 : total / 2;
    return {head, total - head};
  }
  int64_t outputs(int64_t length, Pads pads) const { return ((length + pads.head + pads.tail - window) / stride) + 1; }
};

Padding padding_of(const ir::Node& conv) {
  const std::string mode = conv.string_or("auto_pad", "");
  if (mode == "SAME_UPPER") return Padding::SameUpper;
  return mode == "SAME_LOWER" ? Padding::SameLower : Padding::Explicit;
}

bool all_within(const ir::Ints& values, size_t count, int64_t low) {
  for (const int64_t value : values) {
    if (value < low || value > kSaneLimit) return false;
  }
  return values.size() == count;
}

ir::Ints kernel_of(const ir::Node& conv) {
  const ir::Shape* weight = conv.input(1) ? conv.input(1)->shape() : nullptr;
  ir::Ints kernel;
  for (size_t i = 2; weight && i < weight->size(); ++i) kernel.push_back((*weight)[i].number().value_or(0));
  return conv.ints_or("kernel_shape", kernel);
}

// Empty for a malformed node, and where the input's rank or the kernel is not known.
std::vector<Axis> spatial_axes(const ir::Node& conv) {
  const ir::Shape* input = conv.input(0) ? conv.input(0)->shape() : nullptr;
  if (!input || input->size() < 3) return {};
  const size_t count = input->size() - 2;
  const ir::Ints kernel = kernel_of(conv);
  const ir::Ints strides = conv.ints_or("strides", ir::Ints(count, 1));
  const ir::Ints dilations = conv.ints_or("dilations", ir::Ints(count, 1));
  const ir::Ints pads = conv.ints_or("pads", ir::Ints(2 * count, 0));
  if (!all_within(kernel, count, 1) || !all_within(strides, count, 1) || !all_within(dilations, count, 1) ||
      !all_within(pads, 2 * count, 0)) {
    return {};
  }
  std::vector<Axis> axes;
  for (size_t i = 0; i < count; ++i) {
    const int64_t window = ((kernel[i] - 1) * dilations[i]) + 1;
    axes.push_back({(*input)[i + 2], window, strides[i], padding_of(conv), {pads[i], pads[count + i]}});
  }
  return axes;
}

// For a test that depends only on the remainder of the axis's length by its stride.
Condition at_each_length(const Axis& axis, const std::function<bool(int64_t)>& test) {
  if (const std::optional<int64_t> length = axis.size.number()) return *length < INT32_MAX && test(*length);
  std::vector<std::string> remainders;
  for (int64_t remainder = 0; remainder < axis.stride; ++remainder) {
    if (test((axis.window * axis.stride) + remainder)) remainders.push_back(text("{}", remainder));
  }
  if (remainders.empty() || std::cmp_equal(remainders.size(), axis.stride)) return !remainders.empty();
  if (remainders.size() > 8) remainders = {remainders.front(), "...", remainders.back()};
  return violated_if(text("{} modulo {} is {}", to_string(axis.size), axis.stride, join(remainders, ", ")));
}

bool overpadding_enlarges(const Axis& axis, int64_t length) {
  const Pads pads = axis.pads_at(length);
  return pads.head < pads.tail || axis.outputs(length, {pads.head, pads.head}) != axis.outputs(length, pads);
}

}  // namespace

Condition has_negative_pad(const ir::Node& conv) {
  Condition negative;
  if (padding_of(conv) == Padding::Explicit) return negative;
  for (const Axis& axis : spatial_axes(conv)) {
    negative = negative | at_each_length(axis, [&](int64_t length) {
                 // A Conv passes cuDNN both pads, and a FusedConv only the first.
                 const Pads pads = axis.pads_at(length);
                 return conv.is("Conv") ? pads.head + pads.tail < 0 : pads.head < 0;
               });
  }
  return negative;
}

Condition overpadding_outgrows(const ir::Node& conv, const ir::Value& addend) {
  const std::vector<Axis> axes = spatial_axes(conv);
  const ir::Shape* shape = addend.shape();
  Condition outgrown;
  for (size_t i = 0; i < axes.size(); ++i) {
    // An axis of 1 broadcasts to any length.
    if (shape && shape->size() == axes.size() + 2 && (*shape)[i + 2] == 1) continue;
    outgrown =
        outgrown | at_each_length(axes[i], [&](int64_t length) { return overpadding_enlarges(axes[i], length); });
  }
  return outgrown;
}

std::optional<ir::Shape> convolved_shape(const ir::Node& conv) {
  const std::vector<Axis> axes = spatial_axes(conv);
  const ir::Shape* weight = conv.input(1) ? conv.input(1)->shape() : nullptr;
  if (axes.empty() || !weight || weight->empty()) return std::nullopt;
  ir::Shape shape = {conv.input(0)->shape()->front(), weight->front()};
  for (const Axis& axis : axes) {
    const int64_t lost = axis.padding == Padding::Explicit ? axis.window - axis.given.head - axis.given.tail : 1;
    shape.push_back(floor_divide(axis.size - lost, axis.stride) + 1);
  }
  return shape;
}

}  // namespace onnxvet::target
