#include "ir/ops/window.h"

#include <algorithm>
#include <array>

#include "ir/ops/axes.h"
#include "ir/ops/operands.h"
#include "ir/ops/traits.h"

namespace onnxvet::ir {
namespace {

// In the order of AutoPad.
constexpr std::array<std::string_view, 4> kAutoPads = {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"};
constexpr int64_t kLargestNumber = 1 << 20;

bool all_within(const Ints& numbers, int64_t low, int64_t high) {
  return std::ranges::all_of(numbers, [&](int64_t number) { return number >= low && number <= high; });
}

Ints read_list(const Node& node, std::string_view attribute, size_t length, int64_t fallback) {
  const Ints* stated = node.attribute<Ints>(attribute);
  return stated && !stated->empty() ? *stated : Ints(length, fallback);
}

Ints read_kernel(const Node& node) {
  Ints stated = node.ints_or("kernel_shape", {});
  if (!stated.empty() || !has_trait(node, Trait::Convolution)) return stated;
  Ints kernel;
  for (int64_t axis = 2; axis < input_rank(node, Conv::kWeight).value_or(0); ++axis) {
    const std::optional<int64_t> size = fixed_size(*node.input(Conv::kWeight), axis);
    if (!size) return {};
    kernel.push_back(*size);
  }
  return kernel;
}

}  // namespace

AutoPad read_auto_pad(const Node& node) {
  const std::string word = node.string_or("auto_pad", "");
  if (word.empty()) return AutoPad::NotSet;
  const auto found = std::ranges::find(kAutoPads, word);
  return found == kAutoPads.end() ? AutoPad::Unknown : static_cast<AutoPad>(found - kAutoPads.begin());
}

Attribute auto_pad_attribute(AutoPad mode) {
  return {"auto_pad", std::string(kAutoPads.at(static_cast<size_t>(mode)))};
}

bool Window::states_pads() const { return !all_within(pads, 0, 0); }

bool Window::is_strided() const { return !all_within(strides, 1, 1); }

bool Window::is_dilated() const { return !all_within(dilations, 1, 1); }

bool Window::is_complete() const {
  return kernel.size() == axes && strides.size() == axes && dilations.size() == axes && pads.size() == 2 * axes;
}

bool Window::is_well_formed() const {
  return is_complete() && auto_pad != AutoPad::Unknown && all_within(kernel, 1, kLargestNumber) &&
         all_within(strides, 1, kLargestNumber) && all_within(dilations, 1, kLargestNumber) &&
         all_within(pads, 0, kLargestNumber);
}

Window read_window(const Node& node, std::optional<size_t> axes) {
  Ints kernel = read_kernel(node);
  const size_t count = axes.value_or(kernel.size());
  return {.axes = count,
          .kernel = std::move(kernel),
          .strides = read_list(node, "strides", count, 1),
          .dilations = read_list(node, "dilations", count, 1),
          .pads = read_list(node, "pads", 2 * count, 0),
          .auto_pad = read_auto_pad(node),
          .ceil_mode = node.int_or("ceil_mode", 0) != 0};
}

}  // namespace onnxvet::ir
