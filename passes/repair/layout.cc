#include <algorithm>

#include "ir/ops/axes.h"
#include "ir/ops/operands.h"
#include "ir/ops/readers.h"
#include "passes/common/tensor_layout.h"
#include "passes/repair/repair.h"

namespace onnxvet::passes::repair {
namespace {

constexpr float kLongestAxis = 1 << 20;  // whose positions a repair stores in the model

// Reorders a list of one number for each axis (scales, sizes) or of two (roi). An empty list stands for none.
const Value* reordered(Patch& patch, const Value* list, const ir::Ints& positions) {
  if (!list || (list->shape() && *list->shape() == ir::Shape{0})) return list;
  const ir::Tensor* known = list->constant();
  if (known && known->dims() == ir::Ints{std::ssize(positions)} && is_movable(known->dtype())) {
    return patch.constant(take(*known, 0, positions));
  }
  return patch.add("Gather", {list, patch.ints(positions)});
}

Rewrite resize_channels_first(const Match& match) {
  const Node& node = match.root();
  const ir::Ints to_front = {0, 3, 1, 2};
  const ir::Ints to_back = ir::inverse_perm(to_front);
  Patch patch = match.patch();
  Inputs inputs = inputs_of(node);
  ir::Attributes changed;
  inputs[0] = patch.add("Transpose", {inputs[0]}, {{"perm", to_front}});
  if (ir::Ints axes = node.ints_or("axes", {}); !axes.empty()) {
    if (!ir::normalize_axes(axes, 4)) return decline_aloud("its axes are malformed");
    for (int64_t& axis : axes) axis = to_back[*ir::normalize_axis(axis, 4)];
    changed.push_back({"axes", axes});
  } else if (const auto* scales = node.attribute<std::vector<float>>("scales"); scales && scales->size() == 4) {
    changed.push_back({"scales", std::vector<float>{(*scales)[0], (*scales)[3], (*scales)[1], (*scales)[2]}});
  } else {
    const bool has_roi = match.opset() >= 11;
    const bool reads_roi = node.string_or("coordinate_transformation_mode", "") == "tf_crop_and_resize";
    if (has_roi && reads_roi && node.input(ir::Resize::kRoi))
      inputs[ir::Resize::kRoi] = reordered(patch, inputs[ir::Resize::kRoi], {0, 3, 1, 2, 4, 7, 5, 6});
    for (size_t i = ir::place_of_scales(node, match.opset()); i < inputs.size(); ++i)
      inputs[i] = reordered(patch, inputs[i], to_front);
  }
  const Value* resized = patch.add_like(node, inputs, changed).output();
  return patch.replace(node.output(), patch.add("Transpose", {resized}, {{"perm", to_back}}));
}

// Position i of an axis repeats position i / scale, rounded down in float as the CPU provider does.
Rewrite upsample_as_gathers(const Match& match) {
  const Node& node = match.root();
  if (node.string_or("mode", "nearest") != "nearest") return decline_aloud("it interpolates, which needs a Resize");
  const auto* attribute = node.attribute<std::vector<float>>("scales");
  std::vector<double> scales;
  if (attribute) scales.assign(attribute->begin(), attribute->end());
  if (const ir::Tensor* input = node.constant_input(ir::Upsample::kScales)) scales = input->doubles();
  if (ir::input_rank(node) != std::ssize(scales)) return decline_aloud(kNotFixed);
  Patch patch = match.patch();
  const Value* result = node.input(0);
  for (int64_t axis = 0; axis < std::ssize(scales); ++axis) {
    const auto scale = static_cast<float>(scales[axis]);
    if (scale == 1) continue;
    const int64_t size = ir::fixed_size(*node.input(0), axis).value_or(0);
    const float length = scale * static_cast<float>(size);
    if (!(length >= 1 && length <= kLongestAxis)) return decline_aloud(kNotFixed);
    ir::Ints sources(static_cast<size_t>(length));
    for (size_t i = 0; i < sources.size(); ++i) {
      sources[i] = std::min(static_cast<int64_t>(static_cast<float>(i) / scale), size - 1);
    }
    result = patch.add("Gather", {result, patch.ints(sources)}, {{"axis", axis}});
  }
  return patch.replace(node.output(), result);
}

// A result without elements is known from its shape.
Rewrite give_empty_results(const Match& match) {
  Patch patch = match.patch();
  for (const Value* output : match.root().outputs()) {
    if (!output || !output->is_used()) continue;
    const std::optional<ir::Ints> sizes = is_always_empty(output) ? ir::numbers(*output->shape()) : std::nullopt;
    if (!sizes || !ir::is_numeric(output->dtype()))
      return decline("its results are not empty, or not of a fixed shape");
    patch.replace(output, patch.constant(ir::Tensor::filled(output->dtype(), *sizes, 0)));
  }
  return patch;
}

// ONNX Runtime ignores what a condition has beyond the length of the axis.
Rewrite compress_as_gather(const Match& match) {
  const Node& node = match.root();
  if (match.opset() < 10) return decline_aloud("Slice takes no computed end before opset 10");
  Patch patch = match.patch();
  const int64_t axis = node.int_or("axis", 0);
  const Value* data =
      node.find_attribute("axis") ? node.input(0) : patch.add("Reshape", {node.input(0), patch.ints({-1})});
  const Value* length = patch.add("Gather", {patch.add("Shape", {data}), patch.ints({axis})});
  const Value* condition = patch.add("Slice", {node.input(1), patch.ints({0}), length});
  const Value* positions = patch.add_with_axes("Squeeze", patch.add("NonZero", {condition}), {0});
  return patch.replace(node.output(), patch.add("Gather", {data, positions}, {{"axis", axis}}));
}

}  // namespace

void add_layout_repairs(Repairs& repairs) {
  repairs.push_back({"resize-channels-first",
                     "Transpose around a Resize that interpolates a channels-last tensor",
                     "Resize|Upsample",
                     {"resize-channels-last", "resize-antialias-bytes"},
                     resize_channels_first});
  repairs.push_back({"upsample-gather",
                     "Write a nearest Upsample with a fractional scale or too many axes as a Gather for each axis",
                     "Upsample",
                     {"upsample-fractional", "resize-rank"},
                     upsample_as_gathers});
  repairs.push_back(
      {"empty-result",
       "Replace a node that fails on an empty tensor by its empty results",
       "Add|Sub|Mul|Div|Pow|Max|Min|Sum|EyeLike|GRU|LSTM|MaxPool|Pad|RNN|ReverseSequence|RotaryEmbedding|Shrink|Trilu|"
       "com."
       "microsoft.RotaryEmbedding|com.microsoft.Trilu",
       {"broadcast-rank", "kernel-empty", "kernel-rank", "maxpool-indices-empty", "rnn-no-batch", "rnn-no-steps"},
       give_empty_results});
  repairs.push_back({"compress-gather",
                     "Write a Compress with an empty input as NonZero and Gather",
                     "Compress",
                     {"compress-empty"},
                     compress_as_gather});
}

}  // namespace onnxvet::passes::repair
