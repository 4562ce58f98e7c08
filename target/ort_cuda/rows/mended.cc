// What releases from 1.20 on got wrong, and 1.32 gets right. A public report names each. Where the mend left a trace in
// the provider's library, such as a new kernel or message, the row ends before the first wheel that has it.

#include <algorithm>

#include "ir/ops/axes.h"
#include "ir/ops/readers.h"
#include "ir/ops/window.h"
#include "support/text.h"
#include "target/ort/attention_rows.h"
#include "target/ort/contrib_operands.h"
#include "target/ort_cuda/rows/heads.h"
#include "target/ort_cuda/rows/rows.h"

namespace onnxvet::target {
namespace {

using contrib::GatherBlockQuantized;
using Effect = Constraint::Effect;

constexpr const char* kGrouped = "com.microsoft.GroupQueryAttention";
constexpr const char* kGather = "com.microsoft.GatherBlockQuantized";

// Without count_include_pad, a window that the leading pads place ends at the input's edge in either case.
Condition pools_unevenly(const Site& site) {
  const ir::Window window = ir::read_window(site.node);
  if (!window.is_complete() || window.is_dilated()) return window.is_complete();
  if (site.node.int_or("count_include_pad", 0) == 0) return false;
  for (size_t axis = 0; axis < window.axes; ++axis) {
    const bool is_odd_same = window.is_same() && window.strides[axis] == 1 && window.kernel[axis] % 2 == 0;
    if (is_odd_same || window.pad_before(axis) != window.pad_after(axis)) return true;
  }
  return false;
}

Condition groups_unequal_heads(const Site& site) {
  const int64_t kv_heads = site.node.int_or("kv_num_heads", 0);
  const bool is_grouped = site.rank() == 4 && site.rank(ir::Attention::kKey) == 4
                              ? ir::provably_different((*site.shape(0))[1], (*site.shape(ir::Attention::kKey))[1])
                              : site.node.int_or("q_num_heads", 0) != kv_heads;
  return is_grouped && value_heads_differ(site, kv_heads);
}

Condition has_score_bias(const Site& site) { return site.node.input(ir::GroupQueryAttention::kBias) != nullptr; }

Condition has_head_over_256(const Site& site) { return grouped_head_size(site).value_or(0) > 256; }

Condition has_crossed_bounds(const Site& site) {
  const std::optional<ir::Clamp> bounds = ir::read_clamp(site.node);
  return bounds && bounds->low && bounds->high && *bounds->low > *bounds->high;
}

Condition lacks_zero_points(const Site& site) {
  return site.dtype() == ir::DType::UInt8 && !site.node.input(GatherBlockQuantized::kZeroPoints);
}

Condition ends_in_partial_block(const Site& site) {
  const auto axis = ir::normalize_axis(site.node.int_or("quantize_axis", 1), site.rank());
  const int64_t block = site.node.int_or("block_size", 128);
  const int64_t bits = site.node.int_or("bits", 4);
  if (!axis || site.rank() < 0 || block <= 0 || bits <= 0) return false;
  const int64_t per_element = site.dtype() == ir::DType::UInt8 ? 8 / bits : 1;
  return (*site.shape(0))[*axis].number().value_or(0) % block * per_element % block != 0;
}

Condition has_two_bits(const Site& site) { return site.node.int_or("bits", 4) == 2; }

// Most such sums count a few things, so it is the caller's to avoid, as an empty input is.
Condition reduces_integers(const Site& site) {
  const bool is_of_sizes = site.node.input(0) && site.node.input(0)->facts.elements;
  if (!ir::is_integer(site.dtype()) || ir::bits_of(site.dtype()) < 32 || is_of_sizes) return false;
  return {Condition::Truth::IfEmpty, "an integer that is reduced, or the result, passes 2^24"};
}

Condition smooths_cubically(const Site& site) {
  return site.node.int_or("antialias", 0) != 0 && site.node.string_or("mode", "nearest") == "cubic";
}

Condition normalizes_halves(const Site& site) {
  return site.dtype() == ir::DType::Float16 ? violated_if("a row's root mean square passes 255") : false;
}

}  // namespace

void add_mended_rows(Rows& rows) {
  rows.push_back({"avgpool-uneven-pads",
                  "AveragePool",
                  pools_unevenly,
                  "The provider hands cuDNN only the leading pads, and no dilations",
                  "Wrong values",
                  "Use ONNX Runtime 1.29 or later. A Pad in front does not help, since a session fuses it.",
                  Effect::WrongValues,
                  {.last = {1, 28}},
                  {},
                  "onnxruntime pull request 29631, whose kernel is in the wheels from 1.29"});
  rows.push_back({"attention-grouped-values",
                  "Attention",
                  groups_unequal_heads,
                  "Grouped queries reach a kernel that needs keys and values of one size",
                  "GQA with MEA requires head_size == v_head_size",
                  "Use ONNX Runtime 1.27 or later.",
                  Effect::Fails,
                  {{1, 25}, {1, 26}},
                  {},
                  "onnxruntime issue 28357, whose message is in the wheels from 1.25"});
  rows.push_back({"attention-one-query",
                  "Attention",
                  has_one_causal_query,
                  "With one causal query and no cache, the CUDA provider sees the first key, as ONNX says, and the CPU "
                  "provider sees all",
                  "Wrong values",
                  kDropCausal,
                  Effect::WrongValues,
                  {{1, 24}, {1, 27}},
                  {},
                  "onnxruntime issue 29020; the CPU provider was run on 1.24, 1.27 and 1.28"});
  rows.push_back({.id = "attention-window",
                  .operators = "Attention",
                  .broken = has_window_attribute,
                  .cause = kWindowsAreUnknown,
                  .symptom = "Unrecognized attribute",
                  .fix = kWindowAsMask,
                  .ort = kWithoutWindows,
                  .source = "the wheels of 1.30 and 1.31, which refuse it before they use the GPU"});
  rows.push_back({"gqa-bias",
                  kGrouped,
                  has_score_bias,
                  "The kernel takes no bias on the scores",
                  "not supported in GroupQueryAttention cuda kernel",
                  "Use ONNX Runtime 1.29 or later.",
                  Effect::Fails,
                  {{1, 23}, {1, 28}},
                  {},
                  "the messages in each release's wheel"});
  rows.push_back({"gqa-head-256",
                  kGrouped,
                  has_head_over_256,
                  "The kernel takes heads of size 256 at most",
                  "exceeds maximum supported MAX_HEAD_SIZE (256)",
                  "Use ONNX Runtime 1.26 or later.",
                  Effect::Fails,
                  {{1, 24}, {1, 25}},
                  {},
                  "the messages in each release's wheel"});
  rows.push_back({"clip-crossed-bounds",
                  "Clip",
                  has_crossed_bounds,
                  "With min above max, the kernel gives min for small inputs, where ONNX gives max",
                  "Wrong values",
                  "Write it as Max, then Min.",
                  Effect::WrongValues,
                  {.last = {1, 22}},
                  {},
                  "onnxruntime/core/providers/cuda/math/clip_impl.cu before pull request 25057; which later release "
                  "has the mend is not known"});
  rows.push_back({"gatherblock-no-zero-points",
                  kGather,
                  lacks_zero_points,
                  "Without zero points the kernel centres unsigned codes on 0, and the CPU provider on their middle",
                  "Wrong values",
                  "Give the zero points.",
                  Effect::WrongValues,
                  {{1, 23}, {1, 28}},
                  {},
                  "onnxruntime/contrib_ops/cuda/quantization/gather_block_quantized.cu and issue 31692; which later "
                  "release has the mend is not known"});
  rows.push_back(
      {"gatherblock-partial-block",
       kGather,
       ends_in_partial_block,
       "The kernel counts blocks through the whole table, so after a row that ends within a block it takes a "
       "neighbour's scale",
       "Wrong values",
       "Pad the rows to whole blocks.",
       Effect::WrongValues,
       {{1, 23}, {1, 30}},
       {},
       "onnxruntime/contrib_ops/cuda/quantization/gather_block_quantized.cu and issue 32663; which later release has "
       "the mend is not known"});
  rows.push_back({"matmulnbits-two-bits",
                  "com.microsoft.MatMulNBits",
                  has_two_bits,
                  "The provider takes the node, but has no kernel for weights of 2 bits",
                  "Wrong values, or an error",
                  "Use ONNX Runtime 1.31 or later.",
                  Effect::WrongValues,
                  {.last = {1, 30}},
                  {},
                  "the wheels, whose kernel names 2 bits among its widths from 1.31"});
  rows.push_back({"reduce-integers-as-float",
                  "ReduceL1|ReduceL2|ReduceMax|ReduceMean|ReduceMin|ReduceProd|ReduceSum",
                  reduces_integers,
                  "The provider reduces integers as floats",
                  "Wrong values",
                  "Use ONNX Runtime 1.27 or later, or reduce in double.",
                  Effect::WrongValues,
                  {.last = {1, 26}},
                  {},
                  "onnxruntime pull request 28681, whose kernel is in the wheels from 1.27"});
  rows.push_back({"resize-antialias-cubic",
                  "Resize",
                  smooths_cubically,
                  "The antialiased cubic kernel ignores cubic_coeff_a, and leaves part of a smaller output unwritten",
                  "Wrong values",
                  "Use a later ONNX Runtime; 1.32 is right.",
                  Effect::WrongValues,
                  {.last = {1, 22}},
                  {},
                  "onnxruntime issue 25264 and pull request 25265; which later release has the mend is not known"});
  rows.push_back({"skipnorm-half-variance",
                  "com.microsoft.SkipLayerNormalization|com.microsoft.SkipSimplifiedLayerNormalization",
                  normalizes_halves,
                  "The kernel sums the squares in float16",
                  "Zeros or NaN",
                  "Use ONNX Runtime 1.27 or later, or the provider option enable_skip_layer_norm_strict_mode.",
                  Effect::WrongValues,
                  {.last = {1, 26}},
                  {},
                  "onnxruntime issue 29034 and pull request 28682, whose kernel is in the wheels from 1.27"});
}

}  // namespace onnxvet::target
