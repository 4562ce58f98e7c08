// Attention and RotaryEmbedding.

#include <algorithm>
#include <array>

#include "ir/ops/operands.h"
#include "support/text.h"
#include "target/ort/attention_rows.h"
#include "target/ort_cuda/rows/heads.h"
#include "target/ort_cuda/rows/rows.h"

namespace onnxvet::target {
namespace {

Condition returns_later_scores(const Site& site) {
  return site.node.output(ir::Attention::Out::kScores) && site.node.int_or("qk_matmul_output_mode", 0) != 0;
}

Condition has_double_softmax(const Site& site) {
  return site.node.int_or("softmax_precision", 0) == static_cast<int64_t>(ir::DType::Float64);
}

// Only a size that is known counts: no language model with a dynamic batch could get this operator otherwise.
Condition outgrows_rotary_kernel(const Site& site) {
  if (site.rank() != 3 && site.rank() != 4) return false;
  const ir::Shape& x = *site.shape(0);
  const int64_t given = site.node.int_or("num_heads", 0);
  if (exceeds(x[0], kGridLimit).always()) return violated(text("the batch is {}", to_string(x[0])));
  if (site.rank() == 3 && given <= 0) return false;
  const ir::Dim heads = site.rank() == 4 ? x[1] : given;
  const ir::Dim head_size = site.rank() == 4 ? x[3] : floor_divide(x[2], given);
  if (!exceeds(heads, kGridLimit).always() && !exceeds(head_size, kMostThreads).always()) return false;
  return violated(text("the number of heads is {}, and their size {}", to_string(heads), to_string(head_size)));
}

// The kernel that appends to the cache moves 8 bytes in each thread. This gives a head's bytes, for keys and values.
std::array<int64_t, 2> cached_head_bytes(const Site& site) {
  const auto bytes = [&](size_t cache) {
    return head_size(site, cache, 0).value_or(8) * ir::size_of(site.dtype(cache));
  };
  return {bytes(ir::Attention::kPastKey), bytes(ir::Attention::kPastValue)};
}

Condition caches_narrow_heads(const Site& site) {
  return std::ranges::any_of(cached_head_bytes(site), [](int64_t bytes) { return bytes > 0 && bytes < 8; });
}

Condition caches_ragged_heads(const Site& site) {
  return caches_narrow_heads(site).never() &&
         std::ranges::any_of(cached_head_bytes(site), [](int64_t bytes) { return bytes % 8 != 0; });
}

Condition is_causal(const Site& site) { return site.node.int_or("is_causal", 0) != 0; }

Condition masks_by_position(const Site& site) {
  return is_causal(site) |
         Condition(site.node.int_or("left_window_size", -1) >= 0 || site.node.int_or("right_window_size", -1) >= 0);
}

// For a node with a cache: whether the provider takes its flash or memory-efficient kernel, and not the unfused one.
bool takes_fused_kernel(const Site& site) {
  using ir::Attention;
  const int64_t size = head_size(site, Attention::kPastKey, 0).value_or(0);
  const ir::Dim heads = site.rank() == 4 ? (*site.shape(0))[1] : site.node.int_or("q_num_heads", 0);
  const bool is_grouped = ir::provably_different(heads, (*site.shape(Attention::kPastKey))[1]);
  const bool has_ragged_mask =
      site.rank(Attention::kMask) > 0 && site.shape(Attention::kMask)->back().number().value_or(0) % 4 != 0;
  return size == head_size(site, Attention::kPastValue, 0) && size % 8 == 0 && size <= kMostThreads &&
         !has_ragged_mask && !site.node.output(Attention::Out::kScores) &&
         !(is_grouped && site.dtype() == ir::DType::Float32);
}

// The fused kernels align the mask with the last key, and the unfused one with the end of the cache. The CPU provider
// does as the unfused one, but lets a single query see every key.
Condition is_causal_across_lengths(const Site& site) {
  if (is_causal(site).never() || site.rank(ir::Attention::kPastKey) != 4 || !lengths_differ(site)) return false;
  return takes_fused_kernel(site) != (*length_of(site, ir::Attention::kQuery) == 1);
}

}  // namespace

void add_attention_rows(Rows& rows) {
  rows.push_back({"attention-scores", "Attention", returns_later_scores,
                  "The provider returns the scores only as they are before mask, soft cap and Softmax",
                  "Only kNone and kQK output modes are supported",
                  "Drop the fourth output, or convert the model to opset 22 (optimize --opset), which writes it out."});
  rows.push_back({"attention-precision", "Attention", has_double_softmax, "The kernel has no Softmax in double",
                  "softmax_precision must be a valid TensorProto data type", "Ask for float."});
  rows.push_back({"attention-empty", "Attention", attention_has_empty_operand,
                  "ONNX Runtime takes no empty batch or sequence", "Batch size must be greater than 0",
                  kSkipEmptyAttention});
  rows.push_back({"rotary-size", "RotaryEmbedding|com.microsoft.RotaryEmbedding", outgrows_rotary_kernel,
                  "The kernel takes heads of size 1024 at most, and at most 65535 of them, or of batches",
                  "Rotary embedding dim must be <= max_threads_per_block, or invalid configuration argument",
                  "Feed smaller batches, or write it out with Mul, Add and Concat."});
  rows.push_back({"attention-cache-head", "Attention", caches_narrow_heads,
                  "The kernel that appends to the cache needs heads of at least 8 bytes",
                  "CUDA failure 1: invalid argument", "Compute it in float, or append to the cache with Concat."});
  rows.push_back({"attention-cache-ragged", "Attention", caches_ragged_heads,
                  "The kernel that appends to the cache needs heads of a multiple of 8 bytes", "Wrong values",
                  "Compute it in float, or append to the cache with Concat.", Constraint::Effect::WrongValues});
  rows.push_back({"attention-causal-lengths", "Attention", is_causal_across_lengths,
                  "With a cache, and more or fewer queries than new keys, the providers' kernels align the causal mask "
                  "differently",
                  "Wrong values", "Give the mask as attn_mask, in place of is_causal.",
                  Constraint::Effect::WrongValues});
}

void add_expansion_rows(Rows& rows) {
  rows.push_back(
      {"attention-expanded-causal", "Attention", masks_by_position,
       "The provider has no kernel for this opset or type, and crashes on the nodes that define a causal mask or a "
       "window",
       "Segmentation fault", "Convert the model to opset 24 (optimize --opset 24), or give the mask as attn_mask."});
}

}  // namespace onnxvet::target
