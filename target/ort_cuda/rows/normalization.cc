// The normalizations, LRN among them.

#include <algorithm>

#include "ir/ops/axes.h"
#include "ir/ops/operands.h"
#include "support/text.h"
#include "target/ort_cuda/rows/rows.h"

namespace onnxvet::target {
namespace {

constexpr std::string_view kAsArithmetic = "Write it as Mul and Add.";
constexpr std::string_view kEmptyDescriptor = "cudnnSetTensorNdDescriptor: CUDNN_STATUS_BAD_PARAM";
constexpr std::string_view kRankRefused = "Input dim size should be < 6 for BatchNorm";

Condition batch_is_too_large(const Site& site) {
  return site.rank() > 0 && site.node.int_or("spatial", 1) != 0 ? exceeds(site.shape(0)->front(), kGridLimit) : false;
}

Condition rank_is_over_5(const Site& site) { return site.rank() > 5; }

Condition is_training(const Site& site) { return site.node.int_or("training_mode", 0) != 0; }

Condition updates_running_variance(const Site& site) {
  return site.opset < 14 && site.node.output(ir::BatchNormalization::Out::kRunningVariance) &&
         site.node.output(ir::BatchNormalization::Out::kRunningVariance)->is_used();
}

Condition epsilon_is_negative(const Site& site) { return site.node.float_or("epsilon", 0) < 0; }

Condition single_instance_of_high_rank(const Site& site) {
  return site.rank() > 5 && may_have_elements(site.node.input(0)) ? is_one(site.shape(0)->front()) : false;
}

Condition instances_of_one_element(const Site& site) {
  if (site.rank() < 3) return false;
  const ir::Shape& shape = *site.shape(0);
  Condition broken = exceeds(shape[0], 1);
  for (size_t i = 2; i < shape.size(); ++i) broken = broken & is_one(shape[i]);
  return broken;
}

// Whether a scale or bias lacks some of the normalized axes, which start at `axis`, or varies along another.
bool is_not_one_row(const ir::Shape& input, size_t axis, const ir::Shape* parameter) {
  if (!parameter) return false;
  for (size_t i = 0; i + input.size() - axis < parameter->size(); ++i) {
    if ((*parameter)[i] != 1) return true;
  }
  for (size_t from_end = 1; from_end <= input.size() - axis; ++from_end) {
    const bool is_unit = from_end > parameter->size() || (*parameter)[parameter->size() - from_end] == 1;
    if (is_unit && ir::provably_different(input[input.size() - from_end], 1)) return true;
  }
  return false;
}

// The kernel has a path for [batch or 1, position or 1, row...], with scale and bias alike. From 1.32 their leading
// ones may be left out.
bool has_row_per_position(const Site& site, int64_t axis) {
  if (axis != 2 || !site.shape(ir::Normalization::kGain)) return false;
  const auto as_read = [&](size_t input) {
    ir::Shape shape = *site.shape(input);
    if (site.stack.ort >= Version{1, 32} && site.rank(input) < site.rank())
      shape.insert(shape.begin(), site.rank() - site.rank(input), 1);
    return shape;
  };
  const ir::Shape gain = as_read(ir::Normalization::kGain);
  if (site.shape(ir::Normalization::kBias) && as_read(ir::Normalization::kBias) != gain) return false;
  return std::ssize(gain) == site.rank() && std::equal(gain.begin() + axis, gain.end(), site.shape(0)->begin() + axis);
}

Condition parameters_are_broadcast(const Site& site) {
  const auto axis = ir::normalize_axis(site.node.int_or("axis", -1), site.rank());
  if (!axis || !may_have_elements(site.node.input(0))) return false;
  if (has_row_per_position(site, *axis)) return false;
  return is_not_one_row(*site.shape(0), *axis, site.shape(ir::Normalization::kGain)) ||
         is_not_one_row(*site.shape(0), *axis, site.shape(ir::Normalization::kBias));
}

Condition lrn_is_out_of_range(const Site& site) {
  const int64_t size = site.node.int_or("size", 1);
  // cuDNN compares in double, where the floats 1e-5 and 0.01 are just too small.
  const double bias = site.node.float_or("bias", 1.0F);
  const double beta = site.node.float_or("beta", 0.75F);
  if (size <= 16 && bias >= 1e-5 && beta >= 0.01) return false;
  return violated(text("size is {}, bias {:.8g}, beta {:.8g}", size, bias, beta));
}

Condition statistics_are_read(const Site& site) {
  return is_read(site, ir::SkipNormalization::Out::kMean) ||
         is_read(site, ir::SkipNormalization::Out::kInverseDeviation);
}

Condition stashes_unusual_type(const Site& site) {
  const auto stash = static_cast<ir::DType>(site.node.int_or("stash_type", 1));
  return stash != ir::DType::Float32 && (stash != ir::DType::Float64 || site.dtype() != ir::DType::Float64);
}

}  // namespace

void add_normalization_rows(Rows& rows) {
  rows.push_back({"batchnorm-batch", "BatchNormalization", batch_is_too_large,
                  "cuDNN normalizes a batch of at most 65535",
                  "cudnnBatchNormalizationForwardInference: CUDNN_STATUS_NOT_SUPPORTED",
                  "Feed smaller batches, or write it as Mul and Add."});
  rows.push_back({"batchnorm-rank", "BatchNormalization", rank_is_over_5, "cuDNN normalizes tensors of rank 5 at most",
                  kRankRefused, kAsArithmetic});
  rows.push_back({"batchnorm-empty", "BatchNormalization", first_input_is_empty, "cuDNN takes no empty tensor",
                  kEmptyDescriptor, kAsArithmetic});
  rows.push_back({"batchnorm-training", "BatchNormalization", is_training,
                  "The CUDA provider has no training mode for BatchNormalization",
                  "Training mode does not support BN opset 14 (or higher) yet",
                  "Export the model in evaluation mode, or write the statistics out with ReduceMean."});
  rows.push_back({"batchnorm-running-variance", "BatchNormalization", updates_running_variance,
                  "In training, cuDNN updates the running variance with the unbiased variance, and the CPU provider "
                  "with the biased one",
                  "Wrong values", "Export the model in evaluation mode.", Constraint::Effect::WrongValues});
  rows.push_back({"batchnorm-negative-epsilon", "BatchNormalization", epsilon_is_negative,
                  "The provider raises a negative epsilon to 0", "Wrong values", kAsArithmetic,
                  Constraint::Effect::WrongValues});
  rows.push_back({"instancenorm-rank", "InstanceNormalization", single_instance_of_high_rank,
                  "At batch 1 the provider uses cuDNN's batch normalization, which takes rank 5 at most", kRankRefused,
                  "Reshape the spatial axes into one around the node."});
  rows.push_back({"instancenorm-one-element", "InstanceNormalization", instances_of_one_element,
                  "With a batch over 1 and one element in each channel, the provider's variance is 0 divided by 0",
                  "NaN in the output", "Write it with ReduceMean.", Constraint::Effect::WrongValues});
  rows.push_back({"layernorm-broadcast", "LayerNormalization|RMSNormalization|SimplifiedLayerNormalization",
                  parameters_are_broadcast,
                  "The kernel reads scale and bias as one row of the normalized axes, also where they are shorter or "
                  "differ between rows",
                  "Wrong values", "Expand scale and bias to the normalized axes, or apply them with Mul and Add.",
                  Constraint::Effect::WrongValues});
  rows.push_back({"lrn-parameters", "LRN", lrn_is_out_of_range,
                  "cuDNN needs a size up to 16, a bias of at least 1e-5 and a beta of at least 0.01",
                  "cudnnSetLRNDescriptor: CUDNN_STATUS_BAD_PARAM|norm_desc_.Set",
                  "Write it with a sum over shifted channels and Pow."});
  rows.push_back({"lrn-empty", "LRN", first_input_is_empty, "cuDNN takes no empty tensor", kEmptyDescriptor,
                  "Write it with a sum over shifted channels and Pow."});
  rows.push_back({"skipnorm-statistics",
                  "com.microsoft.SkipLayerNormalization|com.microsoft.SkipSimplifiedLayerNormalization",
                  statistics_are_read, "The kernel never writes the mean and the inverse deviation",
                  "Unsupported OrtValue type", "Drop those outputs, or write it as Add and LayerNormalization."});
  rows.push_back({"rmsnorm-stash-type", "RMSNormalization", stashes_unusual_type,
                  "The kernel computes in float, or in double for a tensor of doubles",
                  "CUDA RMSNormalization supports stash_type=1", "Drop stash_type."});
}

}  // namespace onnxvet::target
