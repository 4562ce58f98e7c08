// ONNX Runtime's own attention operators.

#include "support/text.h"
#include "target/ort_cuda/rows/heads.h"
#include "target/ort_cuda/rows/rows.h"

namespace onnxvet::target {
namespace {

using Grouped = ir::GroupQueryAttention;
using MultiHead = ir::MultiHeadAttention;

constexpr const char* kProjecting = "com.microsoft.Attention";
constexpr const char* kMultiHead = "com.microsoft.MultiHeadAttention";
constexpr const char* kGrouped = "com.microsoft.GroupQueryAttention";
constexpr size_t kPresent = 1;  // the output of com.microsoft.Attention that holds both caches
constexpr int64_t kWidestGroupedHead = 512;
constexpr int64_t kMostSharedBytes = 232448;  // of a block, on Hopper

// The widths of all heads of the queries and of the values, where the node states them and they differ.
std::optional<std::pair<int64_t, int64_t>> unequal_widths(const ir::Node& node) {
  const ir::Ints widths = node.ints_or("qkv_hidden_sizes", {});
  return widths.size() == 3 && widths[0] != widths[2] ? std::optional(std::pair(widths[0], widths[2])) : std::nullopt;
}

// The kernel that adds the bias moves up to 4 elements in each thread.
Condition unequal_heads_outgrow_block(const Site& site) {
  const auto widths = unequal_widths(site.node);
  const int64_t heads = site.node.int_or("num_heads", 0);
  if (!widths || heads <= 0) return false;
  const auto divides_both = [&](int64_t step) {
    return widths->first / heads % step == 0 && widths->second / heads % step == 0;
  };
  const int64_t step = divides_both(4) ? 4 : divides_both(2) ? 2 : 1;
  return widths->first / step > kMostThreads;
}

Condition projects_wider_values(const Site& site) {
  const auto widths = unequal_widths(site.node);
  return widths && widths->second > widths->first;
}

Condition returns_unequal_cache(const Site& site) {
  if (site.node.op == "Attention") return unequal_widths(site.node) && is_read(site, kPresent);
  return is_read(site, MultiHead::Out::kPresentValue) && value_heads_differ(site, site.node.int_or("num_heads", 0));
}

Condition caches_split_keys(const Site& site) {
  return site.rank(MultiHead::kKey) == 4 && site.node.output(MultiHead::Out::kPresentKey);
}

Condition is_causal_across_lengths(const Site& site) {
  return site.node.int_or("unidirectional", 0) != 0 && lengths_differ(site) &&
         !(*length_of(site, MultiHead::kQuery) == 1);
}

Condition grouped_head_is_too_wide(const Site& site) {
  const int64_t size = grouped_head_size(site).value_or(0);
  return size > kWidestGroupedHead ? violated(text("its size is {}", size)) : false;
}

Condition has_bias_beside_sink(const Site& site) {
  return site.node.input(Grouped::kBias) &&
         (site.node.input(Grouped::kHeadSink) || site.node.int_or("smooth_softmax", 0) == 1);
}

// Heads over 256 go to the unfused kernel.
Condition has_sink_in_wide_head(const Site& site) {
  return site.node.input(Grouped::kHeadSink) && grouped_head_size(site).value_or(0) > 256;
}

Condition returns_grouped_scores(const Site& site) { return site.node.int_or("qk_output", 0) != 0; }

// A block holds one head's state, and a key and a value, as floats. Keys of 64 or 128 have a kernel that needs less.
Condition state_outgrows_block(const Site& site) {
  const auto key = head_size(site, ir::LinearAttention::kQuery, site.node.int_or("q_num_heads", 0));
  const auto value = head_size(site, ir::LinearAttention::kValue, site.node.int_or("kv_num_heads", 0));
  if (!key || !value || ((key == 64 || key == 128) && *value % 32 == 0)) return false;
  const ir::Dim floats = (ir::Dim(*key) * *value) + *key + *value;
  return exceeds(floats, kMostSharedBytes / 4).always() ? violated(text("it is {} by {}", *key, *value)) : false;
}

// Only the unfused kernel transposes its operands. It is the one for heads over 1024 and for a mask of each key.
Condition transposes_wide_rows_without_bias(const Site& site) {
  if (site.node.input(MultiHead::kProjectionBias) || site.node.input(MultiHead::kPastKey) ||
      site.rank(MultiHead::kKey) != 3)
    return false;
  const int64_t heads = site.node.int_or("num_heads", 0);
  const int64_t size = std::max(head_size(site, MultiHead::kKey, heads).value_or(0),
                                head_size(site, MultiHead::kValue, heads).value_or(0));
  const bool is_unfused = size > kMostThreads || site.rank(MultiHead::kKeyMask) >= 2;
  return is_unfused && exceeds(ir::Dim(size) * heads, 4 * kMostThreads).always();
}

}  // namespace

void add_contrib_attention_rows(Rows& rows) {
  rows.push_back({"attention-wider-values", kProjecting, projects_wider_values,
                  "Where a value's head is wider than a key's, the kernel copies only as much of it as a key has",
                  "Wrong values", "Write it as MatMul and MultiHeadAttention.", Constraint::Effect::WrongValues});
  rows.push_back({"attention-unequal-width", kProjecting, unequal_heads_outgrow_block,
                  "With unequal sizes of key and value heads, all heads of a query must fit one block of threads",
                  "not implemented for hidden_size > max_threads_per_block",
                  "Write it as MatMul and MultiHeadAttention."});
  rows.push_back({"attention-cache-shape", text("{}|{}", kProjecting, kMultiHead), returns_unequal_cache,
                  "The providers give the returned cache different shapes where key and value heads differ in size",
                  "Wrong values", "Drop the cache outputs, or use ONNX's Attention.", Constraint::Effect::WrongValues});
  rows.push_back({"multihead-cross-cache", kMultiHead, caches_split_keys,
                  "The provider returns no cache for keys that are split into heads already",
                  "shall be empty for cross attention", "Drop the cache outputs: they equal the keys and values."});
  rows.push_back(
      {"multihead-causal-lengths", kMultiHead, is_causal_across_lengths,
       "With more or fewer queries than new keys, the CUDA provider aligns the causal mask with the last key, "
       "and the CPU provider with the first",
       "Wrong values", "Give the mask as attention_bias, in place of unidirectional.",
       Constraint::Effect::WrongValues});
  rows.push_back({"gqa-head-size", kGrouped, grouped_head_is_too_wide, "The kernel takes heads of size 512 at most",
                  "exceeds maximum supported MAX_HEAD_SIZE", "Use ONNX's Attention."});
  rows.push_back({"gqa-bias-sink", kGrouped, has_bias_beside_sink,
                  "The kernel takes a bias on the scores, or a sink or smooth Softmax, but not both",
                  "attention_bias with smooth softmax or head_sink is not implemented",
                  "Write the attention out with MatMul and Softmax."});
  rows.push_back({"gqa-sink-head-size", kGrouped, has_sink_in_wide_head,
                  "The kernel for heads over 256 gets a head's sink wrong", "Wrong values",
                  "Write the attention out with MatMul and Softmax.", Constraint::Effect::WrongValues});
  rows.push_back({"gqa-scores", kGrouped, returns_grouped_scores, "The kernel does not return the scores",
                  "output_qk optional output is not supported", "Drop qk_output and the fourth output."});
  rows.push_back({"linear-attention-state", "com.microsoft.LinearAttention", state_outgrows_block,
                  "A head's state must fit a block's shared memory, which holds 227 KB on Hopper and less elsewhere",
                  "bytes of opt-in shared memory per block", "Split the values of each head among several nodes."});
  rows.push_back({"multihead-wide-no-bias", kMultiHead, transposes_wide_rows_without_bias,
                  "For rows of over 4096 elements and no bias, the unfused kernel reads outside its memory",
                  "an illegal memory access was encountered, or a CUBLAS failure", "Give it a bias of zeros."});
}

}  // namespace onnxvet::target
