#include <algorithm>
#include <cmath>

#include "ir/ops/operands.h"
#include "ir/ops/readers.h"
#include "passes/common/builders.h"
#include "passes/repair/repair.h"

namespace onnxvet::passes::repair {
namespace {

using ir::BatchNormalization;
using ir::Normalization;

constexpr float kDefaultEpsilon = 1e-5F;
constexpr int64_t kMostShifts = 255;
constexpr const char* kUnknownInput = "the input's rank or type is not known, or an input is missing";

bool has_known_inputs(const Node& node, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    if (!node.input(i) || !ir::is_float(node.input(i)->dtype())) return false;
  }
  return node.input(0)->rank().value_or(0) > 0;
}

// Writes a normalization out. Half precision is widened to float, as the kernels do.
class Arithmetic {
 public:
  Arithmetic(Patch& patch, const Node& node)
      : patch_(patch),
        node_(node),
        type_(node.input(0)->dtype() == ir::DType::Float64 ? ir::DType::Float64 : ir::DType::Float32),
        x_(input(0)) {}

  const Value* input(size_t index) { return cast(node_.input(index), type_); }
  const Value* number(double value) { return patch_.scalar(type_, value); }

  // Input `index`, shaped to broadcast along the channel axis.
  const Value* per_channel(size_t index) {
    const int64_t rank = *node_.input(0)->rank();
    if (rank <= 2 || node_.int_or("spatial", 1) == 0) return input(index);
    ir::Ints shape(rank - 1, 1);
    shape[0] = -1;
    return patch_.add("Reshape", {input(index), patch_.ints(shape)});
  }

  struct Statistics {
    const Value* mean;
    const Value* variance;
  };
  Statistics statistics_over(const ir::Ints& axes) {
    const Value* mean = patch_.add_with_axes("ReduceMean", x_, axes);
    const Value* deviation = patch_.add("Sub", {x_, mean});
    return {mean, patch_.add_with_axes("ReduceMean", patch_.add("Mul", {deviation, deviation}), axes)};
  }

  void replace_output(Statistics statistics) {
    const Value* widened = patch_.add("Add", {statistics.variance, number(node_.float_or("epsilon", kDefaultEpsilon))});
    const Value* deviation = patch_.add("Sqrt", {widened});
    const Value* factor = patch_.add("Div", {per_channel(Normalization::kGain), deviation});
    const Value* scaled = patch_.add("Mul", {patch_.add("Sub", {x_, statistics.mean}), factor});
    patch_.replace(node_.output(),
                   cast(patch_.add("Add", {scaled, per_channel(Normalization::kBias)}), node_.input(0)->dtype()));
  }

  // The running statistic that is input `from` and output `to` of a BatchNormalization in training mode.
  void replace_running(size_t from, size_t to, const Value* current) {
    if (!node_.output(to) || !node_.output(to)->is_used()) return;
    const double momentum = node_.float_or("momentum", 0.9F);
    const Value* kept = patch_.add("Mul", {input(from), number(momentum)});
    const Value* flat = patch_.add("Reshape", {current, patch_.ints({-1})});
    const Value* sum = patch_.add("Add", {kept, patch_.add("Mul", {flat, number(1 - momentum)})});
    patch_.replace(node_.output(to), cast(sum, node_.input(from)->dtype()));
  }

 private:
  const Value* cast(const Value* value, ir::DType to) { return add_cast(patch_, value, to); }

  Patch& patch_;
  const Node& node_;
  ir::DType type_;
  const Value* x_;
};

ir::Ints spatial_axes(int64_t rank) {
  ir::Ints axes;
  for (int64_t axis = 2; axis < rank; ++axis) axes.push_back(axis);
  return axes;
}

Rewrite write_out_batch_normalization(const Match& match) {
  const Node& node = match.root();
  if (!has_known_inputs(node, 5) || match.opset() < 7) return decline_aloud(kUnknownInput);
  const bool training = node.int_or("training_mode", 0) != 0;
  if (!training && node.outputs().size() > 1) return decline_aloud("it has the training outputs of an old opset");
  Patch patch = match.patch();
  Arithmetic arithmetic(patch, node);
  if (!training) {
    arithmetic.replace_output(
        {arithmetic.per_channel(BatchNormalization::kMean), arithmetic.per_channel(BatchNormalization::kVariance)});
    return patch;
  }
  ir::Ints axes = spatial_axes(*node.input(0)->rank());
  axes.insert(axes.begin(), 0);
  const Arithmetic::Statistics statistics = arithmetic.statistics_over(axes);
  arithmetic.replace_output(statistics);
  arithmetic.replace_running(BatchNormalization::kMean, BatchNormalization::Out::kRunningMean, statistics.mean);
  arithmetic.replace_running(BatchNormalization::kVariance, BatchNormalization::Out::kRunningVariance,
                             statistics.variance);
  return patch;
}

// Only the sum of variance and epsilon matters, so the variance makes up for the larger epsilon.
Rewrite raise_epsilon(const Match& match) {
  const Node& node = match.root();
  if (!has_known_inputs(node, 5) || node.outputs().size() > 1) return decline_aloud(kUnknownInput);
  const float given = node.float_or("epsilon", kDefaultEpsilon);
  const float raised = std::nextafter(kDefaultEpsilon, 1.0F);
  Patch patch = match.patch();
  Inputs inputs = inputs_of(node);
  if (given != kDefaultEpsilon) {
    inputs[BatchNormalization::kVariance] = patch.add(
        "Add", {inputs[BatchNormalization::kVariance],
                patch.scalar(inputs[BatchNormalization::kVariance]->dtype(), static_cast<double>(given) - raised)});
  }
  return patch.replace(node, patch.add_like(node, inputs, {{"epsilon", raised}}));
}

Rewrite write_out_instance_normalization(const Match& match) {
  const Node& node = match.root();
  if (!has_known_inputs(node, 3) || *node.input(0)->rank() < 3 || match.opset() < 7)
    return decline_aloud(kUnknownInput);
  Patch patch = match.patch();
  Arithmetic arithmetic(patch, node);
  arithmetic.replace_output(arithmetic.statistics_over(spatial_axes(*node.input(0)->rank())));
  return patch;
}

Rewrite flatten_spatial_axes(const Match& match) {
  const Node& node = match.root();
  const Value* x = node.input(0);
  if (!x->rank()) return decline_aloud(kUnknownInput);
  Patch patch = match.patch();
  Inputs inputs = inputs_of(node);
  inputs[0] = patch.add("Reshape", {x, patch.ints({0, 0, -1})});
  const Value* flat = patch.add_like(node, inputs).output();
  return patch.replace(node.output(), patch.add("Reshape", {flat, add_sizes(patch, x, 0, *x->rank())}));
}

Rewrite expand_parameters(const Match& match) {
  const Node& node = match.root();
  const std::optional<int64_t> axis = ir::read_axis(node, -1);
  const Value* x = node.input(0);
  if (!axis || !has_known_inputs(node, 2)) return decline_aloud(kUnknownInput);
  Patch patch = match.patch();
  const Value* row = add_sizes(patch, x, *axis, *x->rank());
  const auto fits_in_row = [&](const Value* parameter) {
    return !parameter || parameter->rank().value_or(INT64_MAX) <= *x->rank() - *axis;
  };
  if (fits_in_row(node.input(Normalization::kGain)) && fits_in_row(node.input(Normalization::kBias))) {
    Inputs inputs = inputs_of(node);
    for (size_t i = 1; i < inputs.size(); ++i) {
      if (inputs[i]) inputs[i] = patch.add("Expand", {inputs[i], row});
    }
    return patch.replace(node, patch.add_like(node, inputs));
  }
  const Node& plain =
      patch.add_like(node, {x, patch.add("Expand", {patch.scalar(node.input(Normalization::kGain)->dtype(), 1), row})});
  const Value* scaled = patch.add("Mul", {plain.output(), node.input(Normalization::kGain)});
  patch.replace(node.output(), node.input(Normalization::kBias)
                                   ? patch.add("Add", {scaled, node.input(Normalization::kBias)})
                                   : scaled);
  for (size_t i = 1; i < node.outputs().size(); ++i) {
    if (node.output(i) && node.output(i)->is_used()) patch.replace(node.output(i), plain.output(i));
  }
  return patch;
}

// The mean over each window of `size` channels, which become a spatial axis.
const Value* mean_by_pool(Patch& patch, const Value* x, int64_t size) {
  const Value* pooled = patch.add("AveragePool", {patch.add_with_axes("Unsqueeze", x, {1})},
                                  {{"kernel_shape", ir::Ints{size, 1, 1}},
                                   {"pads", ir::Ints{(size - 1) / 2, 0, 0, size / 2, 0, 0}},
                                   {"count_include_pad", int64_t{1}}});
  return patch.add_with_axes("Squeeze", pooled, {1});
}

// The same with more nodes, for images that may be empty: a pool refuses those.
const Value* mean_by_shifts(Patch& patch, int64_t opset, const Value* x, int64_t size) {
  const ir::Ints pads = {0, (size - 1) / 2, 0, 0, 0, size / 2, 0, 0};
  const Value* padded = opset < 11 ? patch.add("Pad", {x}, {{"pads", pads}}) : patch.add("Pad", {x, patch.ints(pads)});
  const Value* sum = add_slice(patch, opset, padded, {{1, size - 1, INT64_MAX}});
  for (int64_t start = 0; start < size - 1; ++start) {
    sum = patch.add("Add", {sum, add_slice(patch, opset, padded, {{1, start, start - size + 1}})});
  }
  return patch.add("Div", {sum, patch.scalar(x->dtype(), static_cast<double>(size))});
}

Rewrite write_out_lrn(const Match& match) {
  const Node& node = match.root();
  const Value* x = node.input(0);
  const int64_t size = node.int_or("size", 0);
  if (!has_known_inputs(node, 1) || *x->rank() != 4 || size < 1 || match.opset() < 7) {
    return decline_aloud("the input is no float tensor of rank 4, or the size is missing");
  }
  Patch patch = match.patch();
  const auto parameter = [&](const char* name, float fallback) {
    return patch.scalar(x->dtype(), node.float_or(name, fallback));
  };
  const bool has_images = std::all_of(x->shape()->begin() + 1, x->shape()->end(),
                                      [](const ir::Dim& length) { return ir::bounds(length).low > 0; });
  if (!has_images && size > kMostShifts) return decline_aloud("its window is too wide to write out");
  const Value* squares = patch.add("Mul", {x, x});
  const Value* mean =
      has_images ? mean_by_pool(patch, squares, size) : mean_by_shifts(patch, match.opset(), squares, size);
  const Value* weighted = patch.add("Mul", {mean, parameter("alpha", 1e-4F)});
  const Value* base = patch.add("Add", {weighted, parameter("bias", 1)});
  return patch.replace(node.output(), patch.add("Div", {x, patch.add("Pow", {base, parameter("beta", 0.75F)})}));
}

}  // namespace

void add_normalization_repairs(Repairs& repairs) {
  repairs.push_back(
      {"batchnorm-arithmetic",
       "Write a BatchNormalization that cuDNN refuses as arithmetic",
       "BatchNormalization",
       {"batchnorm-batch", "batchnorm-rank", "batchnorm-empty", "batchnorm-training", "batchnorm-negative-epsilon"},
       write_out_batch_normalization,
       true});
  repairs.push_back({"batchnorm-epsilon",
                     "Raise a BatchNormalization's epsilon to an old cuDNN's minimum, and lower its variance as much",
                     "BatchNormalization",
                     {"cudnn-minimum-epsilon"},
                     raise_epsilon,
                     true});
  repairs.push_back({"instancenorm-arithmetic",
                     "Write an InstanceNormalization that the target gets wrong as arithmetic",
                     "InstanceNormalization",
                     {"instancenorm-one-element", "cudnn-minimum-epsilon", target::kRunsOnCpu},
                     write_out_instance_normalization,
                     true});
  repairs.push_back({"instancenorm-rank",
                     "Merge the spatial axes around an InstanceNormalization that has too many",
                     "InstanceNormalization",
                     {"instancenorm-rank"},
                     flatten_spatial_axes});
  repairs.push_back({"layernorm-parameters",
                     "Expand a normalization's scale and bias to the normalized axes, or apply them after it",
                     "LayerNormalization|RMSNormalization|SimplifiedLayerNormalization",
                     {"layernorm-broadcast"},
                     expand_parameters,
                     true});
  repairs.push_back({"lrn-arithmetic",
                     "Write an LRN that cuDNN refuses as a mean over channels and arithmetic",
                     "LRN",
                     {"lrn-parameters", "lrn-empty"},
                     write_out_lrn,
                     true});
}

}  // namespace onnxvet::passes::repair
