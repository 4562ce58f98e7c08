#include "ir/ops/readers.h"

#include <algorithm>
#include <cmath>

#include "ir/ops/axes.h"
#include "ir/ops/operands.h"

namespace onnxvet::ir {
namespace {

std::optional<double> scalar_of(const Value& value) {
  const Tensor* tensor = value.constant();
  if (!tensor || tensor->count() != 1 || !is_numeric(tensor->dtype())) return std::nullopt;
  return tensor->at(0);
}

std::optional<Ints> axes_of_size_one(const Value* value) {
  if (!value || !value->shape()) return std::nullopt;
  Ints axes;
  for (int64_t axis = 0; axis < *value->rank(); ++axis) {
    const Dim& size = (*value->shape())[axis];
    if (size == 1) {
      axes.push_back(axis);
    } else if (!provably_different(size, 1)) {
      return std::nullopt;
    }
  }
  return axes;
}

// False if the bound is there but cannot be read.
bool read_bound(const Node& clip, std::string_view attribute, size_t input, std::optional<double>& bound) {
  if (const auto* number = clip.attribute<float>(attribute)) bound = *number;
  if (const Value* value = clip.input(input)) {
    bound = scalar_of(*value);
    if (!bound || (is_integer(value->constant()->dtype()) && std::abs(*bound) >= 0x1p53)) return false;
  }
  return !bound || !std::isnan(*bound);
}

}  // namespace

std::optional<int64_t> read_axis(const Node& node, int64_t fallback) {
  return normalize_axis(node.int_or("axis", fallback), input_rank(node));
}

std::optional<Ints> read_perm(const Node& node) {
  const auto rank = input_rank(node);
  const auto* perm = node.attribute<Ints>("perm");
  if (!perm) {
    if (!rank) return std::nullopt;
    const Ints forward = first_numbers(*rank);
    return Ints(forward.rbegin(), forward.rend());
  }
  if (normalize_axes(*perm, std::nullopt) != first_numbers(rank.value_or(std::ssize(*perm)))) return std::nullopt;
  return *perm;
}

std::optional<Ints> read_unit_axes(const Node& node) {
  const auto axes = node.ints_from("axes", 1);
  if (!axes) return std::nullopt;
  const auto rank = input_rank(node);
  if (node.op == "Unsqueeze") {
    return normalize_axes(*axes, rank ? std::optional(*rank + std::ssize(*axes)) : std::nullopt);
  }
  if (!axes->empty()) return normalize_axes(*axes, rank);
  // ONNX and ONNX Runtime disagree on whether an empty list means "none" or "all".
  const auto all = axes_of_size_one(node.input(0));
  const bool is_listed = node.input(1) || node.find_attribute("axes");
  return is_listed && all && !all->empty() ? std::nullopt : all;
}

std::optional<std::vector<SliceAxis>> read_slice(const Node& node) {
  const auto starts = node.ints_from("starts", Slice::kStarts);
  const auto ends = node.ints_from("ends", Slice::kEnds);
  auto axes = node.ints_from("axes", Slice::kAxes);
  auto steps = node.ints_from("steps", Slice::kSteps);
  if (!starts || !ends || !axes || !steps) return std::nullopt;
  const size_t count = starts->size();
  if (axes->empty()) axes = first_numbers(std::ssize(*starts));
  if (steps->empty()) steps = Ints(count, 1);
  if (ends->size() != count || axes->size() != count || steps->size() != count) return std::nullopt;
  const auto rank = input_rank(node);
  if (contains(*steps, 0) || !normalize_axes(*axes, rank)) return std::nullopt;

  std::vector<SliceAxis> slices;
  for (size_t i = 0; i < count; ++i) {
    // Going backward, ONNX Runtime takes the largest end for "to the front", and ONNX for "nothing".
    if ((*steps)[i] < 0 && ((*ends)[i] == INT64_MAX || (*ends)[i] == INT32_MAX)) return std::nullopt;
    slices.push_back({*normalize_axis((*axes)[i], rank), (*starts)[i], (*ends)[i], (*steps)[i]});
  }
  std::sort(slices.begin(), slices.end(), [](const SliceAxis& a, const SliceAxis& b) { return a.axis < b.axis; });
  return slices;
}

Positions positions_of(const SliceAxis& slice, int64_t size) {
  if (size <= 0) return {0, 1, 0};
  const bool forward = slice.step > 0;
  const int64_t last = forward ? size : size - 1;
  const int64_t start = std::clamp<int64_t>(slice.start < 0 ? slice.start + size : slice.start, 0, last);
  const int64_t end = std::clamp<int64_t>(slice.end < 0 ? slice.end + size : slice.end, forward ? 0 : -1, last);
  const int64_t length = forward ? end - start : start - end;
  if (length <= 0) return {0, 1, 0};
  const int64_t count = std::abs((length - 1) / slice.step) + 1;
  return {start, count == 1 ? 1 : slice.step, count};
}

std::optional<Ints> read_split_sizes(const Node& node) {
  const auto axis = node.input(0) ? read_axis(node, 0) : std::nullopt;
  const auto total = axis ? fixed_size(*node.input(0), *axis) : std::nullopt;
  auto sizes = node.ints_from("split", 1);
  const int64_t count = std::ssize(node.outputs());
  if (!total || *total < 0 || !sizes || count == 0) return std::nullopt;
  if (sizes->empty()) {
    const bool is_uneven = *total % count != 0;
    if (is_uneven && !node.find_attribute("num_outputs")) return std::nullopt;
    sizes = Ints(count, (*total / count) + (is_uneven ? 1 : 0));
    if (is_uneven) sizes->back() = *total % sizes->front();
  }
  int64_t left = *total;
  for (const int64_t size : *sizes) {
    if (size < 0 || size > left) return std::nullopt;
    left -= size;
  }
  return left == 0 && std::ssize(*sizes) == count ? sizes : std::nullopt;
}

std::optional<Padding> read_pad(const Node& node) {
  const auto pads = node.ints_from("pads", Pad::kPads);
  auto axes = node.ints_from("axes", Pad::kAxes);
  if (!pads || !axes || pads->empty()) return std::nullopt;
  const auto rank = node.input(Pad::kAxes) ? input_rank(node) : input_rank(node).value_or(std::ssize(*pads) / 2);
  if (!rank) return std::nullopt;
  if (!node.input(Pad::kAxes)) axes = first_numbers(*rank);
  if (pads->size() != 2 * axes->size() || !normalize_axes(*axes, rank)) return std::nullopt;

  Padding padding{node.string_or("mode", "constant"), Ints(*rank), Ints(*rank), node.float_or("value", 0)};
  if (node.input(Pad::kFill)) padding.value = scalar_of(*node.input(Pad::kFill));
  for (size_t i = 0; i < axes->size(); ++i) {
    const int64_t axis = *normalize_axis((*axes)[i], rank);
    padding.before[axis] = (*pads)[i];
    padding.after[axis] = (*pads)[axes->size() + i];
  }
  return padding;
}

std::optional<Reduction> read_reduce(const Node& node) {
  auto axes = node.ints_from("axes", 1);
  if (!axes) return std::nullopt;
  const auto rank = input_rank(node);
  if (axes->empty() && node.int_or("noop_with_empty_axes", 0) == 0) {
    if (!rank) return std::nullopt;
    axes = first_numbers(*rank);
  }
  axes = normalize_axes(*axes, rank);
  if (!axes) return std::nullopt;
  return Reduction{*axes, node.int_or("keepdims", 1) != 0};
}

size_t place_of_scales(const Node& node, int64_t opset) {
  return node.is("Resize") && opset >= 11 ? Resize::kScales : Upsample::kScales;
}

std::optional<Clamp> read_clamp(const Node& node) {
  if (node.is("Relu")) return Clamp{0.0, std::nullopt};
  Clamp clamp;
  if (!read_bound(node, "min", Clip::kMin, clamp.low) || !read_bound(node, "max", Clip::kMax, clamp.high))
    return std::nullopt;
  return clamp;
}

}  // namespace onnxvet::ir
