#include "target/ort/conv_geometry.h"

#include <functional>

#include "ir/ops/operands.h"
#include "ir/ops/window.h"
#include "support/text.h"

namespace onnxvet::target {
namespace {

struct Pads {
  int64_t head;
  int64_t tail;
};

struct Axis {
  ir::Dim size;
  int64_t window;  // with dilation
  int64_t stride;
  bool same;
  bool extra_at_head;  // where SAME padding is odd
  Pads given;

  // ONNX Runtime does not clamp a negative total at zero, but takes it to be 1 larger.
  Pads pads_at(int64_t length) const {
    if (!same) return given;
    const int64_t needed = window - 1 - ((length + stride - 1) % stride);
    const int64_t total = needed < 0 ? needed + 1 : needed;
    const int64_t head = extra_at_head ? (total + 1) / 2 : total / 2;
    return {head, total - head};
  }
  int64_t outputs(int64_t length, Pads pads) const { return ((length + pads.head + pads.tail - window) / stride) + 1; }
};

// Empty for a malformed node, and where the input's rank or the kernel is not known.
std::vector<Axis> spatial_axes(const ir::Node& conv) {
  const ir::Shape* input = conv.input(0) ? conv.input(0)->shape() : nullptr;
  if (!input || input->size() < 3) return {};
  const ir::Window window = ir::read_window(conv, input->size() - 2);
  if (!window.is_well_formed()) return {};
  std::vector<Axis> axes;
  for (size_t i = 0; i < window.axes; ++i) {
    const Pads given = {window.pad_before(i), window.pad_after(i)};
    axes.push_back({(*input)[i + 2], window.extent(i), window.strides[i], window.is_same(),
                    window.auto_pad == ir::AutoPad::SameLower, given});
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
  if (!ir::read_window(conv).is_same()) return negative;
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
  const ir::Shape* weight = conv.input(ir::Conv::kWeight) ? conv.input(ir::Conv::kWeight)->shape() : nullptr;
  if (axes.empty() || !weight || weight->empty()) return std::nullopt;
  ir::Shape shape = {conv.input(0)->shape()->front(), weight->front()};
  for (const Axis& axis : axes) {
    const int64_t lost = axis.same ? 1 : axis.window - axis.given.head - axis.given.tail;
    shape.push_back(floor_divide(axis.size - lost, axis.stride) + 1);
  }
  return shape;
}

}  // namespace onnxvet::target
