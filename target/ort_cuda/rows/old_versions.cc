// What only older releases get wrong. None of this could be run, so each row says where it was read.

#include "ir/ops/operands.h"
#include "ir/ops/traits.h"
#include "support/text.h"
#include "target/ort/conv_geometry.h"
#include "target/ort/topk_rows.h"
#include "target/ort_cuda/rows/rows.h"

namespace onnxvet::target {
namespace {

bool is_constant_or_folds(const ir::Value* value) { return value && (value->constant() || value->initializer()); }

// What ONNX Runtime drops, or folds into a Conv's weights, before it looks for fusions.
bool vanishes_into_conv(const ir::Node& node) {
  if (ir::is_any(node, "Identity|Dropout")) return true;
  if (node.is("BatchNormalization")) return is_constant_or_folds(node.input(1));
  if (!ir::is_any(node, "Add|Mul")) return false;
  const ir::Tensor* operand = node.constant_input(1);
  if (!operand || !node.output() || !node.output()->rank()) return false;
  if (operand->rank() == 0) return node.is("Mul");
  const int64_t channel_axis = operand->rank() - *node.output()->rank() + 1;
  return channel_axis >= 0 && channel_axis <= 1 && channel_axis < operand->rank() &&
         operand->dims()[channel_axis] == operand->count() && node.output()->shape()->at(1) == operand->count();
}

struct FusableConv {
  const ir::Node* conv = nullptr;
  bool has_bias = false;
};

FusableConv conv_behind(const ir::Value* value) {
  bool has_bias = false;
  for (; value && value->producer() && value->sole_user(); value = value->producer()->input(0)) {
    const ir::Node& node = *value->producer();
    if (node.is("Conv")) return {&node, has_bias || node.input(ir::Conv::kBias)};
    if (!vanishes_into_conv(node)) break;
    has_bias = has_bias || ir::is_any(node, "BatchNormalization|Add");
  }
  return {};
}

bool feeds_only_relu(const ir::Value* value) {
  const ir::Node* reader = value ? value->sole_user() : nullptr;
  while (reader && reader->is("Identity") && reader->output()) reader = reader->output()->sole_user();
  return reader && reader->is("Relu");
}

Condition fused_addend_misfits(const FusableConv& fusable, const ir::Value& addend) {
  const ir::Node& conv = *fusable.conv;
  const ir::Shape* output = conv.output()->shape();
  if (!fusable.has_bias) return violated(text("{} has no bias, so the addend takes the bias's place", conv.label()));
  if (!output || !addend.shape()) return false;
  if (output->size() == 3) return violated(text("{} is 1-D", conv.label()));
  Condition misfit = addend.shape()->size() != output->size();
  for (size_t i = 0; !misfit.always() && i < output->size(); ++i) {
    // A dynamic axis of the convolution may be 1 too, but exported models do not broadcast that way.
    if ((*output)[i] == 1) misfit = misfit | exceeds((*addend.shape())[i], 1);
  }
  if (misfit.always()) {
    return violated(
        text("the addend is {}, the output of {} is {}", to_string(*addend.shape()), conv.label(), to_string(*output)));
  }
  const Condition outgrown = overpadding_outgrows(conv, addend);
  return outgrown.always() ? violated(text("{} has asymmetric pads", conv.label())) : misfit | outgrown;
}

// Where both operands come from a Conv, either may be the one that is fused.
Condition fusion_at_load_fails(const Site& site) {
  const ir::Node& add = site.node;
  if (site.dtype() != ir::DType::Float32 || !add.input(1) || !feeds_only_relu(site.result)) return false;
  Condition fails;
  for (size_t side = 0; side < 2; ++side) {
    const FusableConv fusable = conv_behind(add.input(side));
    if (!fusable.conv || (side == 0 && vanishes_into_conv(add))) continue;
    fails = fails | fused_addend_misfits(fusable, *add.input(1 - side));
  }
  return fails;
}

Condition is_3d(const Site& site) { return site.rank() == 5; }

Condition output_is_empty(const Site& site) {
  return site.node.input(1) && site.node.input(1)->shape() ? is_empty(site.node.input(1)) | is_empty(site.node.output())
                                                           : Condition(Condition::Truth::IfEmpty, "no index is given");
}

Condition epsilon_is_under_minimum(const Site& site) {
  if (site.node.is("InstanceNormalization")) return violated("the provider passes the minimum that it was built with");
  const double epsilon = site.node.float_or("epsilon", 1e-5F);
  return epsilon < 1e-5 ? violated(text("epsilon is {:.8g}", epsilon)) : false;
}

Condition pools_large_batch(const Site& site) {
  return site.rank() > 0 ? exceeds(site.shape(0)->front(), 65535) : false;
}

}  // namespace

void add_old_version_rows(Rows& rows) {
  rows.push_back(
      {.id = "load-fusion-addend",
       .operators = "Add",
       .broken = fusion_at_load_fails,
       .cause = "When it loads the model, ONNX Runtime fuses this Add with the Conv before it and the Relu "
                "after it into a FusedConv, without checking that cuDNN can take the addend",
       .symptom = "cudnnAddTensor: CUDNN_STATUS_BAD_PARAM",
       .fix = "Write this Add as Sum, which is not fused. The other fusions stay.",
       .ort = {{1, 8}, {1, 19}},
       .source = "onnxruntime/core/optimizer/conv_activation_fusion.cc and onnxruntime issues 8024 and 12321"});
  rows.push_back({.id = "convtranspose-3d-refused",
                  .operators = "ConvTranspose",
                  .broken = is_3d,
                  .cause = "This release refuses a ConvTranspose with 3 spatial axes",
                  .symptom = "Input X must be 3- or 4-dimensional",
                  .fix = "Use a later ONNX Runtime than 1.8; 1.30 runs it.",
                  .ort = {.last = {1, 7}},
                  .source = "onnxruntime issues 6703 and 7756, and pull request 6794"});
  rows.push_back({.id = "convtranspose-3d-crash",
                  .operators = "ConvTranspose",
                  .broken = is_3d,
                  .cause = "This release accepts a ConvTranspose with 3 spatial axes, and was reported to crash on it",
                  .symptom = "Segmentation fault",
                  .fix = "Use a later ONNX Runtime; 1.30 runs it.",
                  .ort = {{1, 8}, {1, 8}},
                  .source = "a user's report on a 3-D U-Net, after onnxruntime pull request 6794 lifted the refusal"});
  rows.push_back({.id = "gathernd-empty",
                  .operators = "GatherND",
                  .broken = output_is_empty,
                  .cause = "The provider launches its kernel even for an empty output, and CUDA refuses an empty grid",
                  .symptom = "cudaErrorInvalidConfiguration",
                  .fix = "Use ONNX Runtime 1.9 or later, or skip the node with an If when there are no indices.",
                  .ort = {.last = {1, 8}},
                  .source = "onnxruntime/core/providers/cuda/tensor/gather_nd.cc and onnxruntime issue 14179"});
  rows.push_back(
      {.id = "topk-empty",
       .operators = "TopK",
       .broken = topk_has_no_rows,
       .cause = "The provider returns early for k = 0 only, so it launches an empty grid for an input "
                "without rows",
       .symptom = "cudaErrorInvalidConfiguration",
       .fix = "Use ONNX Runtime 1.18 or later, or skip the node with an If when its input is empty.",
       .ort = {.last = {1, 17}},
       .source = "onnxruntime/core/providers/cuda/math/topk.cc and onnxruntime pull requests 19914 and 19917"});
  rows.push_back({.id = "cudnn-minimum-epsilon",
                  .operators = "BatchNormalization|InstanceNormalization",
                  .broken = epsilon_is_under_minimum,
                  .cause =
                      "This cuDNN refuses an epsilon under 1e-5, as the float 1e-5 is, and a runtime that was built "
                      "against cuDNN 7.5 or later does not raise it",
                  .symptom = "CUDNN_STATUS_BAD_PARAM",
                  .fix = "Load the cuDNN that the runtime was built against; `onnxvet doctor` shows which one wins.",
                  .cudnn = {.last = {7, 4}},
                  .source = "onnxruntime issue 528 and pull request 2681"});
  rows.push_back({.id = "pool-batch",
                  .operators = "AveragePool|GlobalAveragePool",
                  .broken = pools_large_batch,
                  .cause = "This release pools a batch of at most 65535",
                  .symptom = "cudnnPoolingForward",
                  .fix = "Feed smaller batches.",
                  .ort = {{1, 23}, {1, 23}},
                  .source = "onnxruntime issue 29819"});
}

}  // namespace onnxvet::target
