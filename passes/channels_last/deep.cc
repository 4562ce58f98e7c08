// With fuse_conv_bias, cuDNN writes a kernel that does not split a Conv's long sums among the multiprocessors. Where
// the image is small, most of them then idle: on an H100 a 3x3 Conv of 512 channels takes 22 us at batch 1, and 12
// without its bias.
#include "ir/ops/channels_last.h"
#include "ir/ops/operands.h"
#include "ir/ops/window.h"
#include "passes/channels_last/rules.h"
#include "passes/common/builders.h"
#include "passes/common/guards.h"
#include "passes/common/tensor_layout.h"
#include "passes/common/tensor_math.h"
#include "passes/common/weights.h"

namespace onnxvet::passes::channels_last {
namespace {

using ir::Tensor;

// The numbers of terms from which the Add pays. cuDNN gives a Conv of one tap to cuBLAS, which gains sooner.
constexpr int64_t kLeastTerms = 2048;
constexpr int64_t kLeastTermsOfOneTap = 1024;
constexpr double kLowestCarriedBias = -2;

bool has_one_tap(const Tensor& weight) { return weight.dims()[1] == 1 && weight.dims()[2] == 1; }

// `weight` has its channels last.
bool is_deep(const Node& conv, const Tensor& weight) {
  const bool is_product = has_one_tap(weight) && conv.ints_or("strides", {1, 1}) == ir::Ints{1, 1};
  return conv.int_or("group", 1) == 1 &&
         weight.count() / weight.dims()[0] >= (is_product ? kLeastTermsOfOneTap : kLeastTerms);
}

bool is_biased_by(const Tensor& weight, const Tensor& bias) {
  return weight.rank() == 4 && weight.count() > 0 && bias.dims() == ir::Ints{weight.dims()[0]};
}

Rewrite add_bias_apart(const Match& m) {
  const Node& conv = m.root();
  const Tensor& weight = m.tensor("w");
  if (!is_biased_by(weight, m.tensor("bias"))) return decline("it is no Conv of images with a plain bias");
  const bool is_first = conv.is("Conv");
  const ir::Ints& dims = weight.dims();
  if (!is_deep(conv, is_first ? weight.reshaped({dims[0], dims[2], dims[3], dims[1]}) : weight))
    return decline("its sums are short");
  if (is_first) return write_convolution(m);
  Patch patch = m.patch();
  const Node& plain = patch.add_like(conv, {conv.input(ir::Conv::kInput), m.value("w")});
  return patch.replace(conv.output(), patch.add("Add", {plain.output(), m.value("bias")}));
}

// Relu(x + b) is Max(x, -b) + b, and a Conv of one tap can take the last term into its own bias.
Rewrite add_bias_in_next(const Match& m) {
  const Node& next = m.root();
  const Tensor& weight = m.tensor("w");
  const Tensor& shift = m.tensor("shift");
  if (!is_biased_by(weight, m.tensor("bias")) || !has_one_tap(weight) || next.int_or("group", 1) != 1 ||
      ir::read_window(next).states_pads() || shift.dims() != ir::Ints{weight.dims()[3]}) {
    return decline("the next Conv reads more than one pixel");
  }
  // A unit that is off gives -b, which the next bias must cancel.
  if (!all_of(shift, [](double term) { return term >= kLowestCarriedBias; }))
    return decline("a bias is so low that digits would cancel");
  const Tensor by_input = transpose(weight.reshaped({weight.dims()[0], weight.dims()[3]}), {1, 0});
  const auto bias =
      finite_tensor(shift.dtype(), {weight.dims()[0]}, pushed_through(shift.doubles(), by_input, m.tensor("bias")));
  if (!bias) return bias.declined();
  Patch patch = m.patch();
  const Tensor floor = combine(Arithmetic::Mul, shift, Tensor::scalar(shift.dtype(), -1));
  const Value* raised = patch.add("Max", {m.value("x"), patch.constant(floor)});
  return patch.replace(next, patch.add_like(next, {raised, m.value("w"), patch.constant(*bias)}));
}

Rewrite write_deep(const Match& m) {
  if (auto why = why_no_kernel(m)) return decline(*why);
  if (!m.has("w")) return write_mean_as_product(m);
  return m.has("shift") ? add_bias_in_next(m) : add_bias_apart(m);
}

}  // namespace

void add_deep_rules(Rules& rules) {
  rules.push_back({.name = "channels-last/deep",
                   .summary = "Write a Conv with long sums as NhwcConv without its bias, which pays at a small batch",
                   .phase = Phase::TargetFuse,
                   .patterns = {"com.microsoft.NhwcConv(Relu(Add(x:&com.microsoft.NhwcConv(_, _), #shift)), #w, #bias)",
                                "Conv|com.microsoft.NhwcConv(_, #w, #bias)", kMeanPattern},
                   .rewrite = unless_rounded(write_deep),
                   .computes = true,
                   .domain = ir::kMicrosoftDomain,
                   .on_by_default = false});
}

}  // namespace onnxvet::passes::channels_last
