// Conv, ConvTranspose and FusedConv.

#include "ir/ops/operands.h"
#include "ir/ops/traits.h"
#include "target/ort/conv_geometry.h"
#include "target/ort/conv_rows.h"
#include "target/ort_cuda/rows/rows.h"

namespace onnxvet::target {
namespace {

constexpr const char* kForward = "Conv|com.microsoft.FusedConv";
constexpr std::string_view kGraphNotBuilt = "Failed to initialize CUDNN Frontend";

Condition activation_is_not_relu(const Site& site) {
  const std::string activation = site.node.string_or("activation", "");
  if (activation == "Relu") return false;
  return violated(activation.empty() ? "it has none" : "it has " + activation);
}

Condition addend_does_not_broadcast(const Site& site) {
  return addend_misfits(site, [](const ir::Dim& addend, const ir::Dim& output) {
    return addend == 1 ? Condition(false) : unequal(addend, output);
  });
}

Condition addend_meets_overpadding(const Site& site) {
  return site.node.input(ir::FusedConv::kAddend)
             ? overpadding_outgrows(site.node, *site.node.input(ir::FusedConv::kAddend))
             : false;
}

Condition addend_in_1d(const Site& site) { return site.node.input(ir::FusedConv::kAddend) && site.rank() == 3; }
Condition addend_without_bias(const Site& site) {
  return site.node.input(ir::FusedConv::kAddend) && !site.node.input(ir::Conv::kBias);
}
Condition addend_is_empty(const Site& site) { return is_empty(site.node.input(ir::FusedConv::kAddend)); }

Condition ends_in_omitted_input(const Site& site) {
  return site.node.inputs().size() > ir::Conv::kBias && !site.node.inputs().back();
}

Condition too_many_axes(const Site& site) {
  return std::max(site.rank(0), site.rank(ir::Conv::kWeight)) > 5 && may_have_elements(site.node.output());
}

Condition empty_input_gives_output(const Site& site) {
  const ir::Shape* input = site.shape(0);
  if (!input || input->size() < 3 || !may_have_elements(site.node.output())) return false;
  // Only a definite zero: a dynamic axis that shrinks to nothing takes the output with it, unless it is padded.
  for (size_t i = 1; i < input->size(); ++i) {
    if ((*input)[i] == 0) return true;
  }
  return false;
}

Condition pad_is_negative(const Site& site) { return has_negative_pad(site.node); }

void add_fused_rows(Rows& rows) {
  rows.push_back({"fusedconv-activation", kFused, activation_is_not_relu,
                  "The CUDA provider's FusedConv takes no activation but Relu",
                  "unsupported conv activation mode|No attribute with name:'activation'", kUnfuse});
  rows.push_back({"fusedconv-addend-shape", kFused, addend_does_not_broadcast,
                  "cuDNN adds the addend into the convolution's output, so it needs the same rank and cannot be larger",
                  "cudnnAddTensor: CUDNN_STATUS_BAD_PARAM", kUnfuse});
  rows.push_back({"fusedconv-addend-pads", kFused, addend_meets_overpadding,
                  "With asymmetric pads the provider computes a larger output and adds the addend before it cuts that "
                  "to size, so the addend does not fit",
                  "cudnnAddTensor: CUDNN_STATUS_BAD_PARAM", kUnfuse});
  rows.push_back({"fusedconv-addend-1d", kFused, addend_in_1d,
                  "The provider gives a 1-D convolution a second axis for cuDNN, but not its addend",
                  "cudnnAddTensor: CUDNN_STATUS_BAD_PARAM", kUnfuse});
  rows.push_back({.id = "fusedconv-addend-no-bias",
                  .operators = kFused,
                  .broken = addend_without_bias,
                  .cause = "With an addend, the provider reads the bias even if there is none",
                  .symptom = "Segmentation fault",
                  .fix = "Give it a bias of zeros.",
                  .ort = {.last = {1, 31}},
                  .measured_on = {{1, 30}}});
  rows.push_back({"fusedconv-addend-empty", kFused, addend_is_empty,
                  "The provider describes the addend to cuDNN before it looks for an empty output",
                  "cudnnSetTensorNdDescriptor: CUDNN_STATUS_BAD_PARAM", kUnfuse});
}

}  // namespace

void add_convolution_rows(Rows& rows) {
  add_fused_rows(rows);
  rows.push_back({.id = "conv-omitted-input",
                  .operators = ir::operators_with(ir::Trait::Convolution),
                  .broken = ends_in_omitted_input,
                  .cause = "The provider counts the inputs, and so reads a last optional input that is written as \"\"",
                  .symptom = "Segmentation fault",
                  .fix = "Leave the input out.",
                  .ort = {.last = {1, 31}},
                  .measured_on = {{1, 30}}});
  rows.push_back({"conv-spatial-axes", ir::operators_with(ir::Trait::Convolution), too_many_axes,
                  "cuDNN convolves over at most 3 spatial axes", kGraphNotBuilt,
                  "Export it as a sum of 3-D convolutions, or run it on the CPU."});
  rows.push_back({"conv-empty-input", ir::operators_with(ir::Trait::Convolution), empty_input_gives_output,
                  "The input is empty but the output is not, and cuDNN takes no empty tensor", kGraphNotBuilt,
                  "Replace the node by its bias, expanded to the output's shape."});
  rows.push_back({"conv-negative-pad", kForward, pad_is_negative,
                  "SAME padding with a stride well above the kernel's size comes out negative, which cuDNN refuses",
                  kGraphNotBuilt, "Write the pads out, in place of auto_pad."});
}

}  // namespace onnxvet::target
