// What ONNX forbids, and yet its checker lets pass.

#include "ir/ops/operands.h"
#include "ir/ops/traits.h"
#include "support/text.h"
#include "target/onnx/spec.h"
#include "target/ort/conv_rows.h"
#include "target/ort_cpu/spec.h"

namespace onnxvet::target {
namespace {

Condition bias_has_wrong_length(const Site& site) {
  const ir::Shape* bias = site.shape(ir::Conv::kBias);
  if (!bias || site.rank(ir::Conv::kWeight) < 3) return false;
  const ir::Shape& weight = *site.shape(ir::Conv::kWeight);
  const ir::Dim channels = site.node.is("ConvTranspose") ? weight[1] * site.node.int_or("group", 1) : weight[0];
  if (bias->size() == 1 && !ir::provably_different(bias->front(), channels)) return false;
  return violated(text("the bias is {}, but there are {} output channels", to_string(*bias), to_string(channels)));
}

Condition weight_has_wrong_rank(const Site& site) {
  const int64_t rank = site.rank(ir::Conv::kWeight);
  if (rank < 0 || (rank >= 3 && (site.rank() < 0 || site.rank() == rank))) return false;
  return violated(text("the weight is {}, of rank {}", to_string(*site.shape(ir::Conv::kWeight)), rank));
}

std::vector<Constraint> all_rows() {
  return {
      {.id = "conv-bias-length",
       .operators = ir::operators_with(ir::Trait::Convolution),
       .broken = bias_has_wrong_length,
       .cause = "A bias needs one value for each output channel, or cudnnAddTensor gives BAD_PARAM in a "
                "release that does not check it first",
       .symptom = "Bias shape is not compatible with number of output channels",
       .fix = "Drop the bias if it is all zeros; otherwise export the model again."},
      {.id = "conv-weight-rank",
       .operators = ir::operators_with(ir::Trait::Convolution),
       .broken = weight_has_wrong_rank,
       .cause = "A convolution's weight needs the rank of its input: two channel axes, then the kernel",
       .symptom = "X num_dims does not match W num_dims",
       .fix = "Export the model again; the weight may have been flattened, or swapped with the bias."},
  };
}

}  // namespace

const ConstraintSet& onnx_constraints() {
  static const ConstraintSet set{
      all_rows(), "ONNX's specification; measured on the CPU provider of ONNX Runtime " + to_string(kMeasuredCpuOrt)};
  return set;
}

}  // namespace onnxvet::target
