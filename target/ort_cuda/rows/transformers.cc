// ONNX Runtime's operators for transformers.

#include "support/text.h"
#include "target/ort/gated_gelu.h"
#include "target/ort/transformer_rows.h"
#include "target/ort_cuda/rows/rows.h"

namespace onnxvet::target {
namespace {

// Only a size that is known counts, as for RotaryEmbedding.
Condition outgrows_attention_grid(const Site& site) {
  return site.rank() == 3 && exceeds(site.shape(0)->front(), kGridLimit).always();
}

Condition has_no_queries(const Site& site) { return is_empty(site.node.input(0)); }

Condition has_odd_head_size(const Site& site) {
  const ir::Shape* cache = site.shape(ir::GroupQueryAttention::kPastKey);
  const int64_t size = cache && cache->size() == 4 ? cache->back().number().value_or(0) : 0;
  return size % 8 != 0 ? violated(text("their size is {}", size)) : false;
}

Condition has_other_width(const Site& site) {
  const auto width = site.rank() == 3 ? site.shape(0)->back().number() : std::nullopt;
  const bool is_built = !width || has_gated_gelu_kernel(*width) || width == 6144 || width == 12288;
  return is_built ? false : violated(text("it is {}", *width));
}

}  // namespace

void add_transformer_rows(Rows& rows) {
  rows.push_back({"multi-head-batch", "com.microsoft.MultiHeadAttention|com.microsoft.Attention",
                  outgrows_attention_grid, "The kernels take a batch of at most 65535",
                  "CUDA failure 1: invalid argument",
                  "Feed smaller batches, or write it out with MatMul and Softmax."});
  rows.push_back({"multi-head-empty",
                  "com.microsoft.MultiHeadAttention|com.microsoft.Attention|com.microsoft.GroupQueryAttention",
                  has_no_queries, "The kernels take no empty batch or sequence",
                  "CUDA failure 1: invalid argument|must be positive",
                  "Skip the model for an empty input. Where optimize made this node, --disable 'attention/*'."});
  rows.push_back({"grouped-query-head-size", "com.microsoft.GroupQueryAttention", has_odd_head_size,
                  "The kernel takes only heads of a size that 8 divides", "head_size must be a multiple of 8",
                  "Repeat the heads of keys and values, and use MultiHeadAttention."});
  rows.push_back({"bias-split-gelu-width", "com.microsoft.BiasSplitGelu", has_other_width,
                  "The kernel is built for a last axis of 2560, 5120, 6144, 10240 or 12288",
                  "hidden size should be 2560, 5120, 6144, 10240 or 12288", "Write it as Add, Split, Gelu and Mul."});
  for (Constraint& row : old_attention_rows(true)) rows.push_back(std::move(row));
}

}  // namespace onnxvet::target
