// Conv, ConvTranspose and FusedConv.

#include "support/text.h"
#include "target/ort_cuda/rows/conv_geometry.h"
#include "target/ort_cuda/rows/rows.h"

namespace onnxvet::target {
namespace {

constexpr size_t kBias = 2;
constexpr size_t kAddend = 3;
constexpr std::string_view kFused = "com.microsoft.FusedConv";
constexpr std::string_view kForward = "Conv com.microsoft.FusedConv";
constexpr std::string_view kAll = "Conv ConvTranspose com.microsoft.FusedConv";
constexpr std::string_view kUnfuse = "Write it as separate Conv, Add and activation nodes.";
constexpr std::string_view kGraphNotBuilt = "Failed to initialize CUDNN Frontend";

Condition activation_is_not_relu(const Site& site) {
  const std::string activation = site.node.string_or("activation", "");
  if (activation == "Relu") return false;
  return violated(activation.empty() ? "it has none" : "it has " + activation);
}

// `misfit` compares one axis of the addend with that of the convolution.
Condition addend_misfits(const Site& site, Condition (*misfit)(const ir::Dim& addend, const ir::Dim& output)) {
  if (!site.node.input(kAddend)) return false;
  const ir::Shape* addend = site.shape(kAddend);
  const std::optional<ir::Shape> output = convolved_shape(site.node);
  if (!addend || !output) return violated_if("the addend's shape, which is not known, differs from the output's");
  Condition wrong = addend->size() != output->size();
  for (size_t i = 0; !wrong.always() && i < output->size(); ++i) wrong = wrong | misfit((*addend)[i], (*output)[i]);
  if (!wrong.always()) return wrong;
  return violated(text("the addend is {}, the convolution's output {}", to_string(*addend), to_string(*output)));
}

Condition addend_does_not_broadcast(const Site& site) {
  return addend_misfits(site, [](const ir::Dim& addend, const ir::Dim& output) {
    return addend == 1 ? Condition(false) : unequal(addend, output);
  });
}

Condition addend_has_other_shape(const Site& site) { return addend_misfits(site, unequal); }

Condition addend_meets_overpadding(const Site& site) {
  return site.node.input(kAddend) ? overpadding_outgrows(site.node, *site.node.input(kAddend)) : false;
}

// The CPU provider's NCHWc layout is for 2-D convolutions whose weight is stored, or becomes so when the provider folds
// constants. Which numbers of channels it takes depends on the processor.
Condition addend_meets_blocked_layout(const Site& site) {
  const ir::Value* weight = site.node.input(1);
  return site.node.input(kAddend) && site.rank(1) == 4 && (!weight->is_input() || weight->initializer());
}

Condition addend_in_1d(const Site& site) { return site.node.input(kAddend) && site.rank() == 3; }
Condition addend_without_bias(const Site& site) { return site.node.input(kAddend) && !site.node.input(kBias); }
Condition addend_is_empty(const Site& site) { return is_empty(site.node.input(kAddend)); }

Condition ends_in_omitted_input(const Site& site) {
  return site.node.inputs().size() > kBias && !site.node.inputs().back();
}

Condition too_many_axes(const Site& site) {
  return std::max(site.rank(0), site.rank(1)) > 5 && may_have_elements(site.node.output());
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

Condition bias_has_wrong_length(const Site& site) {
  const ir::Shape* bias = site.shape(kBias);
  if (!bias || site.rank(1) < 3) return false;
  const ir::Shape& weight = *site.shape(1);
  const ir::Dim channels = site.node.is("ConvTranspose") ? weight[1] * site.node.int_or("group", 1) : weight[0];
  if (bias->size() == 1 && !ir::provably_different(bias->front(), channels)) return false;
  return violated(text("the bias is {}, but there are {} output channels", to_string(*bias), to_string(channels)));
}

Condition weight_has_wrong_rank(const Site& site) {
  const int64_t rank = site.rank(1);
  if (rank < 0 || (rank >= 3 && (site.rank() < 0 || site.rank() == rank))) return false;
  return violated(text("the weight is {}, of rank {}", to_string(*site.shape(1)), rank));
}

void add_fused_rows(Rows& rows) {
  rows.push_back({"fusedconv-activation", kFused, activation_is_not_relu,
                  "The CUDA provider's FusedConv takes no activation but Relu", "unsupported conv activation mode",
                  kUnfuse});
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
  rows.push_back({"fusedconv-addend-no-bias", kFused, addend_without_bias,
                  "With an addend, the provider reads the bias even if there is none", "Segmentation fault",
                  "Give it a bias of zeros."});
  rows.push_back({"fusedconv-addend-empty", kFused, addend_is_empty,
                  "The provider describes the addend to cuDNN before it looks for an empty output",
                  "cudnnSetTensorNdDescriptor: CUDNN_STATUS_BAD_PARAM", kUnfuse});
  rows.push_back({.id = "cpu-fusedconv-addend-shape",
                  .operators = kFused,
                  .broken = addend_has_other_shape,
                  .cause = "The CPU provider's FusedConv does not broadcast its addend",
                  .symptom = "output and sum shape must match",
                  .fix = kUnfuse,
                  .where = Constraint::Where::Cpu});
  rows.push_back({.id = "cpu-fusedconv-addend-layout",
                  .operators = kFused,
                  .broken = addend_meets_blocked_layout,
                  .cause =
                      "With its default optimizations on x86, release 1.26 of the CPU provider moves a FusedConv to "
                      "a blocked layout, but not its addend; 1.30 gets it right",
                  .symptom = "Wrong values",
                  .fix = "Write it as separate nodes, which the provider fuses correctly by itself.",
                  .effect = Constraint::Effect::WrongValues,
                  .where = Constraint::Where::Cpu,
                  .ort = {.last = {1, 29}}});
}

}  // namespace

void add_convolution_rows(Rows& rows) {
  add_fused_rows(rows);
  rows.push_back({"conv-omitted-input", kAll, ends_in_omitted_input,
                  "The provider counts the inputs, and so reads a last optional input that is written as \"\"",
                  "Segmentation fault", "Leave the input out."});
  rows.push_back({"conv-spatial-axes", kAll, too_many_axes, "cuDNN convolves over at most 3 spatial axes",
                  kGraphNotBuilt, "Export it as a sum of 3-D convolutions, or run it on the CPU."});
  rows.push_back({"conv-empty-input", kAll, empty_input_gives_output,
                  "The input is empty but the output is not, and cuDNN takes no empty tensor", kGraphNotBuilt,
                  "Replace the node by its bias, expanded to the output's shape."});
  rows.push_back({"conv-negative-pad", kForward, pad_is_negative,
                  "SAME padding with a stride well above the kernel's size comes out negative, which cuDNN refuses",
                  kGraphNotBuilt, "Write the pads out, in place of auto_pad."});
  rows.push_back({.id = "conv-bias-length",
                  .operators = kAll,
                  .broken = bias_has_wrong_length,
                  .cause = "A bias needs one value for each output channel, or cudnnAddTensor gives BAD_PARAM in a "
                           "release that does not check it first",
                  .symptom = "Bias shape is not compatible with number of output channels",
                  .fix = "Drop the bias if it is all zeros; otherwise export the model again.",
                  .where = Constraint::Where::Both});
  rows.push_back({.id = "conv-weight-rank",
                  .operators = kAll,
                  .broken = weight_has_wrong_rank,
                  .cause = "A convolution's weight needs the rank of its input: two channel axes, then the kernel",
                  .symptom = "X num_dims does not match W num_dims",
                  .fix = "Export the model again; the weight may have been flattened, or swapped with the bias.",
                  .where = Constraint::Where::Both});
}

}  // namespace onnxvet::target
