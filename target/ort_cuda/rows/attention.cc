// Attention and RotaryEmbedding.

#include "ir/ops/operands.h"
#include "support/text.h"
#include "target/ort/attention_rows.h"
#include "target/ort_cuda/rows/rows.h"

namespace onnxvet::target {
namespace {

constexpr int64_t kMostThreads = 1024;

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
}

}  // namespace onnxvet::target
